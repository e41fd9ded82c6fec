#include "unwind/trial.h"

#include "unwind/frame_pointer.h"

enum {
    CONVINCING_STEPS = 6,
    MAX_TRIAL_STEPS = 24, /* further than that, to learn whether the frame pointer is needed */
};

static bool is_well_founded(struct us_walk *walk, const struct us_activation *callee,
                            const struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    const struct us_frame *frame = &caller->frame;
    if (frame->exact || frame->trampoline)
        return true;
    if (!us_frame_module(arch, frame))
        return frame->region && frame->region->kind == US_REGION_ANONYMOUS;
    return us_ask(walk->cache, frame, caller->isa, US_ASK_RULE)->flags & US_CACHED_FOLLOWS_CALL &&
           (callee->frame.via != US_VIA_FP || !us_skips_a_frame(arch, callee, caller));
}

enum us_trial us_try_out(const struct us_walk *walk, const struct us_activation *start)
{
    struct us_walk probe = *walk;
    struct us_activation frames[2];
    const struct us_activation *callee = start;
    for (unsigned i = 0; i < MAX_TRIAL_STEPS; i++) {
        struct us_activation *caller = &frames[i % 2];
        if (!us_trial_step(&probe, callee, caller)) {
            if (probe.end == US_END_UNKNOWN_REGISTER)
                return US_TRIAL_LACKS_REGISTER;
            bool is_whole = probe.end == US_END_ROOT || probe.end == US_END_STACK_TRUNCATED;
            return i >= (is_whole ? 1 : CONVINCING_STEPS) ? US_TRIAL_CONFIRMED : US_TRIAL_REFUTED;
        }
        /* A caller that repeats `start` is its own saved copy, read again. */
        if ((i == 0 && caller->frame.ip == start->frame.ip) ||
            !is_well_founded(&probe, callee, caller))
            return US_TRIAL_REFUTED;
        callee = caller;
    }
    return US_TRIAL_CONFIRMED;
}
