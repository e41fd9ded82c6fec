/* A function that never returns may overwrite its return address without saving it, as Clang's do
 * on 32-bit ARM, and as GCC's __cxa_end_cleanup does. The address can often be worked out even so:
 * the next one on the stack follows a call to the caller, and the caller calls the function in just
 * one place that suits the stack. */
#ifndef US_UNWIND_LOST_RETURN_H
#define US_UNWIND_LOST_RETURN_H

#include "unwind/activation.h"

/* For a frame whose step has failed. False unless it is such a function, with one possible caller.
 */
bool us_deduce_lost_return(struct us_walk *walk, const struct us_activation *callee,
                           struct us_activation *caller);

#endif
