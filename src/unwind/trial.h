/* Tries out a guessed frame by walking on from it. A wrong guess soon leads to nonsense. */
#ifndef US_UNWIND_TRIAL_H
#define US_UNWIND_TRIAL_H

#include "unwind/step.h"

/* One step of a trial, which takes further guesses on trust. */
static inline bool us_trial_step(struct us_walk *trial, const struct us_activation *callee,
                                 struct us_activation *caller)
{
    return us_step(trial, callee, caller) <= US_STEP_GUESSED;
}

enum us_trial { US_TRIAL_REFUTED, US_TRIAL_CONFIRMED, US_TRIAL_LACKS_REGISTER };

/* Whether rules lead on from `start` to the root, to the end of the dump or far enough, with every
 * caller after a call. */
enum us_trial us_try_out(const struct us_walk *walk, const struct us_activation *start);

#endif
