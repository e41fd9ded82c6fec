/* Steps from a frame of V8's code to its caller. That code keeps frame pointers, but a function has
 * no frame at its two ends, and many builtins have none at all. */
#ifndef US_RUNTIME_V8_STEP_H
#define US_RUNTIME_V8_STEP_H

#include "runtime/runtime.h"
#include "runtime/v8/layout.h"

/* The `kind` of a guided frame, whose `code` is a struct us_v8_site or null. */
enum { US_V8_FRAMELESS, US_V8_FRAMED };

/* See struct us_guide for these two. */
enum us_guidance us_v8_step(struct us_reading *reading, const struct us_guide_step *step);
bool us_v8_is_generated(struct us_reading *reading, const struct us_snapshot *snapshot,
                        const struct us_frame *frame);

bool us_v8_is_builtin(struct us_reading *reading, const struct us_frame *frame);
/* For a frame that is mapped: whether it is in what was generated while the program ran. */
bool us_v8_is_in_heap(struct us_reading *reading, const struct us_frame *frame);

/* As the sample has it; zero if the frame does not reach so far. */
uint64_t us_v8_slot(const struct us_reading *reading, const struct us_guided_frame *frame,
                    enum us_v8_constant which);

#endif
