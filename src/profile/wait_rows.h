/* Gives the rows of waits their kinds, and takes the scheduler out of their stacks and those of
 * wakers. */
#ifndef US_PROFILE_WAIT_ROWS_H
#define US_PROFILE_WAIT_ROWS_H

#include "profile/row.h"
#include "profile/stack_tree.h"
#include "source/waiting.h"

/* `locations` are those of the nodes, all named. */
void us_fold_wait(struct us_nodes nodes, const struct us_location *locations, struct us_row *row);
/* It may add nodes, and sets `*by_interrupt` for a waker that is no thread. False when memory runs
 * out. */
bool us_fold_waker(struct us_stack_tree *stacks, const struct us_location *locations,
                   struct us_row *row, bool *by_interrupt);

/* The frame of the call that waited; US_NONE if the row has no frames. */
uint32_t us_waiting_call(struct us_nodes nodes, const struct us_row *row);
/* The logical frame there that the wait is named after. */
const struct us_line *us_waiting_line(const struct us_location *call, enum us_wait wait);

/* "CALL [KIND]", or "[KIND]" if `call` is null. Null when memory runs out. */
const char *us_wait_label(struct us_arena *arena, const char *call, enum us_wait wait);

#endif
