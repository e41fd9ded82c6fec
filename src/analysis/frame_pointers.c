#include "analysis/frame_pointers.h"

#include "unwind/sources.h"

enum { REACH = 2048, STEP = 16 };

static bool links_record(const struct us_arch *arch, const struct us_rule *rule)
{
    const struct us_place *saved = &rule->regs[arch->chain.fp];
    if (rule->cfa.kind == US_PLACE_REG && rule->cfa.reg == arch->chain.fp)
        return true;
    /* With a link register, tables may go on counting from SP though the record is linked. */
    return arch->lr != US_REG_NONE && saved->kind == US_PLACE_AT_CFA &&
           rule->pc.offset - saved->offset == arch->chain.return_offset - arch->chain.next_offset;
}

static bool has_frame(const struct us_arch *arch, const struct us_rule *rule)
{
    return rule->pc.kind == US_PLACE_AT_CFA && rule->cfa.kind == US_PLACE_REG &&
           (rule->cfa.reg != arch->sp || rule->cfa.offset > arch->word_size);
}

bool us_keeps_frame_pointers(const struct us_frame *frame)
{
    struct us_module *module = frame->region ? frame->region->module : NULL;
    if (!module || module->arch->chain.fp == US_REG_NONE || module->arch->chain.rarely_kept)
        return false;
    uint64_t middle = (frame->ip - frame->region->bias) / STEP * STEP;
    int votes = 0;
    for (uint64_t at = middle > REACH ? middle - REACH : 0; at < middle + REACH; at += STEP) {
        struct us_site site = {at, true, US_ISA_UNKNOWN};
        struct us_rule rule;
        if ((us_eh_frame_rule(module, site, &rule) == US_FOUND ||
             us_debug_frame_rule(module, site, &rule) == US_FOUND) &&
            has_frame(module->arch, &rule))
            votes += links_record(module->arch, &rule) ? 1 : -1;
    }
    return votes > 0;
}
