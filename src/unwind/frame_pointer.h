/* Steps by frame pointer or back chain, for frames that no rule describes. */
#ifndef US_UNWIND_FRAME_POINTER_H
#define US_UNWIND_FRAME_POINTER_H

#include "unwind/apply.h"

/* The outcome is US_OUTCOME_CHECKED only if the caller has passed the further checks here. With
 * `needs_trial`, it must also be one from which the walk can go on. */
struct us_attempt us_follow_frame_pointer(struct us_walk *walk, const struct us_activation *callee,
                                          struct us_activation *caller, bool *needs_trial);

/* The offset of the first word within `size` bytes of the callee's SP that could be its return
 * address; `size` if there is none. */
uint64_t us_first_return_slot(struct us_walk *walk, const struct us_activation *callee,
                              uint64_t size);

/* Whether the call before `caller` shows that it is not the one that called `callee`. */
bool us_skips_a_frame(const struct us_arch *arch, const struct us_activation *callee,
                      const struct us_activation *caller);

#endif
