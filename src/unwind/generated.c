#include "unwind/generated.h"

#include "unwind/apply.h"

static bool step_by_table(struct us_walk *walk, const struct us_generated_code *code,
                          const struct us_activation *callee, struct us_activation *caller)
{
    struct us_module module = {.arch = walk->snapshot->arch,
                               .eh_frame = code->eh_frame,
                               .eh_frame_hdr = code->eh_frame_hdr};
    struct us_site site = {callee->frame.ip, callee->frame.exact, callee->isa};
    struct us_rule rule;
    bool found = us_eh_frame_rule(&module, site, &rule) == US_FOUND;
    us_module_release(&module);
    return found && !rule.outermost &&
           us_apply(walk, &rule, callee, caller).outcome == US_OUTCOME_CHECKED;
}

/* At a thunk's ends, a link register holds the return address and the stack does not. */
static bool returns_by_link(const struct us_walk *walk, const struct us_activation *callee,
                            const struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    if (!callee->frame.exact || !us_regs_has(&callee->regs, arch->lr))
        return false;
    const struct us_region *region = callee->frame.region;
    uint64_t link = us_strip_signature(walk->snapshot, callee->regs.value[arch->lr]);
    return link != caller->frame.ip && link - region->start >= region->end - region->start;
}

/* A thunk's frame is the least that keeps the stack aligned for a call: the return address, and
 * beneath it a word that is padding or the frame pointer. Where calls push the return address,
 * alignment shows whether that word is there yet. */
static bool step_over_thunk(struct us_walk *walk, const struct us_activation *callee,
                            struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    const int32_t word = arch->word_size;
    if (!us_regs_has(&callee->regs, arch->sp))
        return false;
    bool has_frame = callee->floor % (2U * arch->word_size) == 0;
    struct us_rule rule = {
        .via = US_VIA_CODE,
        .cfa = {.kind = US_PLACE_REG, .reg = arch->sp, .offset = has_frame ? 2 * word : word},
        .pc = {.kind = US_PLACE_AT_CFA, .offset = -word}};
    if (!us_regs_has(&callee->regs, arch->fp))
        walk->lacked_register = true;
    else if (has_frame && callee->regs.value[arch->fp] == callee->floor)
        rule.regs[arch->fp] = (struct us_place){.kind = US_PLACE_AT_CFA, .offset = -2 * word};
    return (has_frame || callee->frame.exact) &&
           us_apply(walk, &rule, callee, caller).outcome == US_OUTCOME_CHECKED &&
           us_frame_module(arch, &caller->frame) && !returns_by_link(walk, callee, caller);
}

bool us_step_as_told(struct us_walk *walk, const struct us_activation *callee,
                     struct us_activation *caller)
{
    const struct us_space *space = walk->snapshot->space;
    struct us_generated_code code;
    if (!space->describe || !space->describe(&callee->frame, space->time, &code))
        return false;
    /* CPython's tables take no account of the instruction that -fcf-protection puts first. */
    return (code.is_thunk && step_over_thunk(walk, callee, caller)) ||
           (code.eh_frame.bytes.size && step_by_table(walk, &code, callee, caller));
}
