/* Joins a stack that outgrew its dump to the kernel's chain of the same sample. */
#ifndef US_PIPELINE_OVERLAP_H
#define US_PIPELINE_OVERLAP_H

#include "unwind/walk.h"

/* Where in `chain` the frames after those of `unwound` start; zero unless that is certain. Under
 * recursion only a match from the very first frame fixes the depth. */
size_t us_find_overlap(const struct us_stack *unwound, const struct us_stack *chain);

#endif
