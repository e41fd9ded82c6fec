/* The full step. Where two frames alone do not settle who the caller is, it tries a guess by
 * walking on from it. */
#ifndef US_UNWIND_LOOKAHEAD_H
#define US_UNWIND_LOOKAHEAD_H

#include "unwind/activation.h"

/* Finds the caller of `callee`, or returns false and says why there is none in walk->end. */
bool us_find_caller(struct us_walk *walk, const struct us_activation *callee,
                    struct us_activation *caller);

#endif
