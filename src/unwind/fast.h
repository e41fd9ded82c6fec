/* The steps that make up nearly every walk, in a few loads each. */
#ifndef US_UNWIND_FAST_H
#define US_UNWIND_FAST_H

#include "unwind/activation.h"

/* Adds frames above `from`, the stack's last, for as long as rules are simple and callers pass
 * every check; the full step would add the same ones. Returns whether it added any. If so, `to` is
 * the new last frame, with no register known but SP and the frame pointer. */
bool us_run_fast(struct us_walk *walk, const struct us_activation *from, struct us_activation *to,
                 struct us_stack *stack);

#endif
