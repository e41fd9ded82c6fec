/* How large the rings are: what the rate calls for, within what the user may lock. */
#ifndef US_RECORD_RING_SIZES_H
#define US_RECORD_RING_SIZES_H

#include "record/plan.h"

#define US_MAX_RING_SIZE ((size_t)1 << 30)
#define US_SWITCH_RING_SIZE ((size_t)64 << 10)

/* For each CPU. */
struct us_ring_sizes {
    size_t samples;
    size_t tracking; /* zero when mappings share the ring of the samples */
    bool keeps_time; /* beside that of the mappings, there is one of US_SWITCH_RING_SIZE */
    bool chosen;     /* `samples` is the user's choice */
};

/* Bytes of rings that an ordinary user may have, if no other recorder of theirs has any. */
uint64_t us_lockable_memory(size_t cpu_count);

/* `chosen` is zero unless the user gave a size. */
struct us_ring_sizes us_first_ring_sizes(const struct us_plan *plan, size_t chosen,
                                         size_t cpu_count, uint64_t lockable);
/* False when they can get no smaller. */
bool us_shrink_ring_sizes(struct us_ring_sizes *sizes);
/* Returns false. */
bool us_explain_ring_refusal(struct us_ring_sizes sizes, size_t cpu_count, int cause,
                             struct us_error *error);

/* Sets when the reader wakes, and shortens a dump of which the ring would hold too few. */
void us_fit_to_ring(struct perf_event_attr *attr, size_t ring_size);

#endif
