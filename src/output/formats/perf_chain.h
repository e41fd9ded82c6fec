/* A sample's frames as the call chain and trailer that a perf.data file stores. */
#ifndef US_OUTPUT_FORMATS_PERF_CHAIN_H
#define US_OUTPUT_FORMATS_PERF_CHAIN_H

#include "perfdata/encode.h"
#include "pipeline/pipeline.h"

/* Scratch space that an edit borrows from until the next one. Zeroed to begin with. */
struct us_perf_chain {
    US_VEC(uint64_t) entries;
    US_VEC(uint8_t) marks;
};

/* These fail when memory runs out. */

/* The edit that puts the frames in place of the dump. `kernel` may be null. */
bool us_perf_chain_finish(struct us_perf_chain *chain, const struct us_step *step,
                          const struct us_arch *kernel, struct us_sample_edit *edit);
/* The edit that leaves the dump for a reader to unwind. It drops the kernel's user chain, as perf
 * would show both. */
bool us_perf_chain_defer(struct us_perf_chain *chain, const struct us_sample_fields *fields,
                         struct us_sample_edit *edit);

void us_perf_chain_free(struct us_perf_chain *chain);

#endif
