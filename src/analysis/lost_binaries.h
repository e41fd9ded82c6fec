/* The binaries that frames are in, but that could not be found as they ran. A stack that was
 * finished while recording is whole without them, but has no names there. */
#ifndef US_ANALYSIS_LOST_BINARIES_H
#define US_ANALYSIS_LOST_BINARIES_H

#include "pipeline/pipeline.h"

struct us_lost_binary {
    const struct us_mapping *mapping; /* the first that was met */
    enum us_end cause;                /* US_END_NO_BINARY or US_END_WRONG_BINARY */
    uint64_t samples;
    uint64_t last_sample; /* the number of the last one that was counted */
};

/* A zeroed one is empty. */
struct us_lost_binaries {
    US_VEC(struct us_lost_binary) all;
    struct us_map numbers;
    uint64_t samples_seen;
};

/* False when memory runs out. */
bool us_lost_binaries_count(struct us_lost_binaries *lost, const struct us_sample *sample);
/* Most samples first. Nothing may be counted afterwards. */
void us_lost_binaries_sort(struct us_lost_binaries *lost);
void us_lost_binaries_free(struct us_lost_binaries *lost);

#endif
