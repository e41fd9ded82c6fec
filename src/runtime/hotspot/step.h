/* From a frame of HotSpot's generated code to its caller. Compiled frames have a fixed size, and
 * interpreted ones a frame pointer; in between, the next instructions tell. */
#ifndef US_RUNTIME_HOTSPOT_STEP_H
#define US_RUNTIME_HOTSPOT_STEP_H

#include "runtime/runtime.h"

/* A guided frame's `code` is a method if it is interpreted, and else a site. Either may be null. */
enum { US_JVM_FRAME_GENERATED, US_JVM_FRAME_INTERPRETED };

enum us_guidance us_jvm_step(struct us_reading *reading, const struct us_guide_step *asked);

#endif
