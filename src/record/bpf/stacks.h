/* Puts the collector's pieces together again, into samples whose annex holds the whole stack. It
 * comes after the queues, where a deep stack waits as no more than the pages that changed. */
#ifndef US_RECORD_BPF_STACKS_H
#define US_RECORD_BPF_STACKS_H

#include "arch/arch.h"
#include "record/bpf/pieces.h"

/* Set the first four fields, and zero the rest. */
struct us_stacks {
    struct us_piece_format format;
    const struct us_arch *kernel;
    const struct us_event *wait_event, *waker_event; /* null where there are none */

    US_VEC(struct us_lane) lanes;
    struct us_chunk *handed_out;
};

/* What a record has become. */
struct us_assembled {
    enum us_wire_kind kind; /* US_WIRE_SAMPLE for all that is not a wait or a waker */
    uint32_t waiter;
    char comm[16]; /* of a waker that is not being recorded; otherwise empty */
};

/* Takes every record in time order. US_NEXT_ITEM: pass `record` on, which may have become a whole
 * sample that is valid until the next call. US_NEXT_DONE: it was used up. */
enum us_next us_stacks_take(struct us_stacks *stacks, struct us_record *record,
                            struct us_assembled *assembled, struct us_error *error);

/* Makes the sample of a wait that was never sent, as above. `record` comes with its thread. */
enum us_next us_stacks_take_stash(struct us_stacks *stacks, const struct us_wire_stash *stash,
                                  struct us_record *record, struct us_error *error);

void us_stacks_free(struct us_stacks *stacks);

#endif
