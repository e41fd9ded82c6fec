/* Steps out of generated code by what its generator has told of it. */
#ifndef US_UNWIND_GENERATED_H
#define US_UNWIND_GENERATED_H

#include "unwind/activation.h"

/* False when nothing was told, or it leads to no caller; the frame pointer is then all there is. */
bool us_step_as_told(struct us_walk *walk, const struct us_activation *callee,
                     struct us_activation *caller);

#endif
