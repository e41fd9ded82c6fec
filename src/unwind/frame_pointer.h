/* Steps by frame pointer or back chain, for frames that no rule describes. */
#ifndef US_UNWIND_FRAME_POINTER_H
#define US_UNWIND_FRAME_POINTER_H

#include "unwind/apply.h"

/* The outcome is US_OUTCOME_CHECKED only if the caller has passed the further checks here. With
 * `needs_trial`, it must also be one from which the walk can go on. */
struct us_attempt us_follow_frame_pointer(struct us_walk *walk, const struct us_activation *callee,
                                          struct us_activation *caller, bool *needs_trial);

/* Whether the stack between generated code's `frame` and the record at `fp` shows that the record
 * is some outer frame's: code that keeps no frame pointer still saves the register, beside its
 * return address. */
bool us_is_outer_record(const struct us_snapshot *snapshot, const struct us_frame *frame,
                        uint64_t fp);

/* For a frame whose table is wrong. Such code is written by hand and seldom keeps a frame pointer,
 * so the caller must pass every check that there is, and needs a trial too. */
bool us_overrule_by_frame_pointer(struct us_walk *walk, const struct us_activation *callee,
                                  struct us_activation *caller);

/* The offset of the first word within `size` bytes of the callee's SP that could be its return
 * address; `size` if there is none. */
uint64_t us_first_return_slot(struct us_walk *walk, const struct us_activation *callee,
                              uint64_t size);

/* Whether the call before `caller` shows that it is not the one that called `callee`. */
bool us_skips_a_frame(const struct us_arch *arch, const struct us_activation *callee,
                      const struct us_activation *caller);

#endif
