/* Completes truncated stacks from earlier samples of the same thread. The result is a guess. */
#ifndef US_PIPELINE_STITCH_H
#define US_PIPELINE_STITCH_H

#include "base/map.h"
#include "pipeline/sample.h"

/* Start it zeroed. */
struct us_stitcher {
    struct us_map numbers;
    US_VEC(struct us_stitch_link) links;
    US_VEC(struct us_frame) frames;
};

/* Learns from `sample` and completes it if it can; its frames then hold until the next call.
 * `life` identifies the thread. False when memory runs out. */
bool us_stitch(struct us_stitcher *stitcher, uint32_t life, struct us_sample *sample);
void us_stitcher_free(struct us_stitcher *stitcher);

#endif
