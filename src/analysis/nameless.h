/* The samples whose running function has no name, by binary. */
#ifndef US_ANALYSIS_NAMELESS_H
#define US_ANALYSIS_NAMELESS_H

#include "pipeline/pipeline.h"

struct us_nameless_binary {
    const struct us_mapping *mapping; /* the first that was met; null for unmapped addresses */
    bool in_kernel;
    uint64_t samples;
};

/* A zeroed one is empty. */
struct us_nameless {
    uint64_t samples;
    US_VEC(struct us_nameless_binary) binaries;
    struct us_map numbers;
};

/* False when memory runs out. */
bool us_nameless_count(struct us_nameless *nameless, const struct us_sample *sample);
/* Most samples first. Nothing may be counted afterwards. */
void us_nameless_sort(struct us_nameless *nameless);
void us_nameless_free(struct us_nameless *nameless);

#endif
