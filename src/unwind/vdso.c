#include "unwind/vdso.h"

#include "unwind/frame_pointer.h"
#include "unwind/trial.h"

enum {
    MAX_VDSO_STACK = 512,
    MAX_CANDIDATES = 4,
};

static bool try_fp(const struct us_walk *walk, uint64_t fp, struct us_activation *caller)
{
    const struct us_memory *stack = &walk->snapshot->stack;
    if (fp < caller->floor || fp - stack->address >= stack->bytes.size)
        return false;
    us_regs_set(&caller->regs, walk->snapshot->arch->fp, fp);
    return us_try_out(walk, caller) == US_TRIAL_CONFIRMED;
}

/* The caller's frame pointer is still in its register, or among the words that the vDSO saved. */
static bool find_fp(const struct us_walk *walk, const struct us_activation *callee,
                    struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    if (us_regs_has(&callee->regs, arch->fp) && try_fp(walk, callee->regs.value[arch->fp], caller))
        return true;
    uint64_t word;
    for (uint64_t at = callee->floor; at < caller->floor; at += arch->word_size)
        if (us_memory_read(&walk->snapshot->stack, at, arch->word_size, arch->big_endian, &word) &&
            try_fp(walk, word, caller))
            return true;
    return false;
}

/* A vDSO is called through a pointer, from a binary. */
static bool could_have_called(struct us_walk *walk, const struct us_place *return_address,
                              const struct us_activation *callee, struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    struct us_rule rule = {
        .via = US_VIA_FP, .cfa = {.kind = US_PLACE_REG, .reg = arch->sp}, .pc = *return_address};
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
        /* A larger SP could only confirm itself by passing over the frame that lacks a register. */
        enum us_trial trial = us_try_out(walk, caller);
        if (trial != US_TRIAL_REFUTED)
            return trial == US_TRIAL_CONFIRMED || find_fp(walk, callee, caller);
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
    unsigned candidates = 0;
    for (unsigned slot = 0; slot < MAX_VDSO_STACK && candidates < MAX_CANDIDATES;
         slot += arch->word_size) {
        place.offset = (int32_t)slot;
        if (!could_have_called(walk, &place, callee, caller))
            continue;
        if (find_sp(walk, callee, arch->caller_save_area ? 0 : slot + arch->word_size, caller))
            return true;
        candidates++;
    }
    return false;
}
