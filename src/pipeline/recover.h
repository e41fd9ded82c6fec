/* The stack of one sample, from whatever the sample holds. This is what workers run. */
#ifndef US_PIPELINE_RECOVER_H
#define US_PIPELINE_RECOVER_H

#include "pipeline/sample.h"
#include "process/machine.h"

/* Room for the frames of `sample`: its stack, and a second attempt beside it. */
static inline size_t us_frames_needed(const struct us_sample *sample)
{
    return sample->fields.chain.count + 1 + 2 * (size_t)US_MAX_FRAMES;
}

/* `sample` comes with its fields and event; the rest is filled in, and its stack put in `frames`.
 */
void us_recover_stack(struct us_unwinder *unwinder, struct us_task_view *view, uint16_t misc,
                      struct us_sample *sample, struct us_frame *frames);

#endif
