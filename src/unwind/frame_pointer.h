/* Steps by frame pointer or back chain, for frames that no rule describes. */
#ifndef US_UNWIND_FRAME_POINTER_H
#define US_UNWIND_FRAME_POINTER_H

#include "unwind/apply.h"

/* The outcome is US_OUTCOME_CHECKED only if the caller has passed the further checks here. */
struct us_attempt us_follow_frame_pointer(struct us_walk *walk, const struct us_activation *callee,
                                          struct us_activation *caller);

/* For a return address in a binary: succeeds if the first thing on the stack that could be a return
 * address is a root's. The function that calls main, or a thread's routine, never returns, so
 * without a table or a symbol nothing else tells the size of its frame. */
bool us_step_to_root(struct us_walk *walk, const struct us_activation *callee,
                     struct us_activation *caller);

/* Whether the call before `caller` shows that it is not the one that called `callee`. */
bool us_skips_a_frame(const struct us_arch *arch, const struct us_activation *callee,
                      const struct us_activation *caller);

#endif
