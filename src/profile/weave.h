/* The stack that views show of a sample that has a language runtime's frames: those in their places
 * among the native ones, and without the runtime's machinery. */
#ifndef US_PROFILE_WEAVE_H
#define US_PROFILE_WEAVE_H

#include "profile/gaps.h"
#include "profile/locations.h"

struct us_woven_frame {
    uint32_t location;
    uint8_t via;
    bool kernel;
};

/* One for each worker. Start it zeroed. */
struct us_weaver {
    US_VEC(struct us_woven_frame) frames; /* the result, innermost first */
    struct us_machinery_verdict *verdicts;
    struct us_gaps gaps;
};

/* False when memory runs out. */
bool us_weave(struct us_weaver *weaver, struct us_locations *locations, unsigned worker,
              const struct us_sample *sample, const struct us_stored_frames *interpreted);
void us_weaver_free(struct us_weaver *weaver);

#endif
