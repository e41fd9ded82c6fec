/* Whether code was built with frame pointers, so that nobody is told to add what they have. */
#ifndef US_ANALYSIS_FRAME_POINTERS_H
#define US_ANALYSIS_FRAME_POINTERS_H

#include "unwind/stack.h"

/* True if most functions around `frame` that call others link a frame record. Its own may be a
 * leaf, which compilers give none either way. */
bool us_keeps_frame_pointers(const struct us_frame *frame);

#endif
