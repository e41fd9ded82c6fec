#include "unwind/lookahead.h"

#include "unwind/entry_search.h"
#include "unwind/frame_pointer.h"
#include "unwind/lost_return.h"
#include "unwind/trial.h"
#include "unwind/vdso.h"

enum { MAX_START_FRAME = 256 };

/* Whether a step from `frame` would succeed; if not, `end` says why. */
static bool could_step(const struct us_walk *walk, const struct us_activation *frame,
                       enum us_end *end)
{
    struct us_walk trial = *walk;
    struct us_activation next;
    bool stepped = us_trial_step(&trial, frame, &next);
    *end = trial.end;
    return stepped;
}

/* Whether the walk can go on from `caller`, or has a reason of its own to end there. */
static bool leads_on(const struct us_walk *walk, const struct us_activation *caller)
{
    enum us_end end;
    return !us_frame_module(walk->snapshot->arch, &caller->frame) ||
           could_step(walk, caller, &end) || end == US_END_ROOT || end == US_END_STACK_TRUNCATED;
}

/* The function that calls main, or a thread's routine, never returns, so without a table or a
 * symbol nothing tells the size of its frame. Succeeds if the first word on the stack that could be
 * a return address is a root's. */
static bool step_to_root(struct us_walk *walk, const struct us_activation *callee,
                         struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    /* With a link register, such a function need not have saved its return address at all. */
    if (callee->frame.exact || arch->lr != US_REG_NONE)
        return false;
    uint64_t slot = us_first_return_slot(walk, callee, MAX_START_FRAME);
    struct us_rule rule = *arch->frame_pointer_rule;
    rule.cfa = (struct us_place){
        .kind = US_PLACE_REG, .reg = arch->sp, .offset = (int32_t)slot + arch->word_size};
    rule.regs[arch->fp].kind = US_PLACE_UNKNOWN;
    enum us_end end;
    return slot < MAX_START_FRAME &&
           us_apply(walk, &rule, callee, caller).outcome == US_OUTCOME_CHECKED &&
           !could_step(walk, caller, &end) && end == US_END_ROOT;
}

static bool is_in_missing_vdso(const struct us_frame *frame)
{
    return frame->exact && frame->region && frame->region->kind == US_REGION_NO_VDSO;
}

bool us_find_caller(struct us_walk *walk, const struct us_activation *callee,
                    struct us_activation *caller)
{
    walk->lacked_register = false;
    if (is_in_missing_vdso(&callee->frame) && us_step_out_of_vdso(walk, callee, caller))
        return true;
    switch (us_step(walk, callee, caller)) {
    case US_STEP_FOUND:
        return true;
    case US_STEP_GUESSED:
        return leads_on(walk, caller);
    case US_STEP_UNDESCRIBED:
        return step_to_root(walk, callee, caller) || us_deduce_lost_return(walk, callee, caller) ||
               (us_step_from_likely_entry(walk, callee, caller) &&
                us_try_out(walk, caller) == US_TRIAL_CONFIRMED);
    default:
        return walk->end >= US_END_UNKNOWN_REGISTER && us_deduce_lost_return(walk, callee, caller);
    }
}
