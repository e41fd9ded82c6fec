/* One step of a walk, from a frame to its caller, judged by those two frames alone. */
#ifndef US_UNWIND_STEP_H
#define US_UNWIND_STEP_H

#include "unwind/activation.h"

enum us_stepped {
    US_STEP_FOUND,
    /* `caller` is a guess that holds only if the walk can go on from it. Should it not, the stack
     * ends for the reason in walk->end. */
    US_STEP_GUESSED,
    /* With these two there is no caller, and walk->end says why. */
    US_STEP_UNDESCRIBED, /* the frame is in a binary, but nothing there tells its size */
    US_STEP_ENDED,
};

enum us_stepped us_step(struct us_walk *walk, const struct us_activation *callee,
                        struct us_activation *caller);

#endif
