#include "unwind/vdso.h"

#include "unwind/frame_pointer.h"

enum {
    MAX_SIGNAL_FRAME = 128 << 10, /* with the largest vector and matrix state */
    MAX_VDSO_STACK = 512,
    CONFIRMING_STEPS = 6,
};

bool us_step_unseen_trampoline(struct us_walk *walk, const struct us_activation *callee,
                               struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    unsigned fitting = 0;
    for (unsigned layout = 0;; layout++) {
        struct us_rule rule = {0};
        struct us_activation candidate;
        if (!arch->signal_frame_rule(arch, layout, &rule))
            return fitting == 1;
        if (us_apply(walk, &rule, callee, &candidate).outcome != US_OUTCOME_CHECKED)
            continue;
        *caller = candidate;
        if (caller->floor - callee->floor <= MAX_SIGNAL_FRAME)
            return true;
        /* The handler had its own stack, or the PC only happens to be mapped. */
        fitting++;
    }
}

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

/* Whether rules lead on from `start` to the root, to the end of the dump or far enough, with every
 * caller after a call. A caller that repeats `start` is its own saved copy, read again. */
static bool is_confirmed(const struct us_walk *walk, const struct us_activation *start)
{
    struct us_walk probe = *walk;
    probe.probing = true;
    struct us_activation frames[2];
    const struct us_activation *callee = start;
    for (unsigned i = 0; i < CONFIRMING_STEPS; i++) {
        struct us_activation *caller = &frames[i % 2];
        if (!us_step(&probe, callee, caller))
            return i > 0 && (probe.end == US_END_ROOT || probe.end == US_END_STACK_TRUNCATED);
        if (i == 0 && caller->frame.ip == start->frame.ip)
            return false;
        if (!is_well_founded(&probe, callee, caller))
            return false;
        callee = caller;
    }
    return true;
}

/* A vDSO is called through a pointer, from a binary. */
static bool could_have_called(struct us_walk *walk, const struct us_place *return_address,
                              const struct us_activation *callee, struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    struct us_rule rule = {.via = US_VIA_FP,
                           .signed_return = arch->signs_returns,
                           .cfa = {.kind = US_PLACE_REG, .reg = arch->sp},
                           .pc = *return_address};
    return us_apply(walk, &rule, callee, caller).outcome == US_OUTCOME_CHECKED &&
           us_frame_module(arch, &caller->frame) && !caller->frame.trampoline &&
           !us_skips_a_frame(arch, callee, caller);
}

/* Tries each SP from `lowest` bytes above the callee's. */
static bool find_sp(struct us_walk *walk, const struct us_activation *callee, unsigned lowest,
                    struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    for (unsigned offset = lowest; offset <= MAX_VDSO_STACK; offset += arch->word_size) {
        caller->floor = callee->floor + offset;
        caller->frame.stack_offset = us_stack_offset(&walk->snapshot->stack, caller->floor);
        caller->regs.known = 0;
        us_regs_set(&caller->regs, arch->sp, caller->floor);
        if (is_confirmed(walk, caller))
            return true;
    }
    return false;
}

/* A vDSO has small frames and calls nothing outside itself. So its caller is in the link register
 * or among the first words of the stack, and the caller's own rules can tell which. */
bool us_step_out_of_vdso(struct us_walk *walk, const struct us_activation *callee,
                         struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    struct us_place place = {.kind = US_PLACE_REG, .reg = arch->lr};
    if (us_regs_has(&callee->regs, arch->lr) && could_have_called(walk, &place, callee, caller))
        return find_sp(walk, callee, 0, caller);

    place.kind = US_PLACE_AT_CFA;
    for (unsigned slot = 0; slot < MAX_VDSO_STACK; slot += arch->word_size) {
        place.offset = (int32_t)slot;
        unsigned lowest = arch->caller_save_area ? 0 : slot + arch->word_size;
        if (could_have_called(walk, &place, callee, caller) &&
            find_sp(walk, callee, lowest, caller))
            return true;
    }
    return false;
}
