/* Which source speaks for an address. */
#include "unwind/sources.h"

enum { LARGE_ARM_FRAME = 512 };

static bool trampoline_rule(const struct us_module *module, struct us_site site,
                            struct us_rule *rule)
{
    const struct us_arch *arch = module->arch;
    const struct us_segment *segment = us_module_segment(module, site.address);
    if (!arch->signal_rule || !segment)
        return false;
    *rule = (struct us_rule){0};
    return arch->signal_rule(arch, segment->bytes, (size_t)(site.address - segment->address), rule);
}

static enum us_found table_rule(struct us_module *module, struct us_site site, struct us_rule *rule)
{
    static enum us_found (*const sources[])(struct us_module *, struct us_site,
                                            struct us_rule *) = {us_cfi_rule, us_sframe_rule,
                                                                 us_exidx_rule};
    enum us_found result = US_NOT_COVERED;
    for (size_t i = 0; i < sizeof sources / sizeof *sources && result != US_FOUND; i++) {
        enum us_found found = sources[i](module, site, rule);
        if (found != US_NOT_COVERED)
            result = found;
    }
    return result;
}

static bool saves_above_cfa(const struct us_rule *rule)
{
    return rule->pc.kind == US_PLACE_AT_CFA && rule->pc.offset >= 0;
}

/* Hand-written tables forget what a stub pushed, or describe nothing at all. */
static bool is_doubtful(const struct us_arch *arch, struct us_site site, const struct us_rule *rule)
{
    if (rule->signal_frame || rule->outermost)
        return false;
    if (site.exact && (rule->body_only || rule->via == US_VIA_EXIDX))
        return true;
    /* GCC frees a large ARM frame in two instructions, and describes only the second. */
    if (site.exact && arch->has_thumb && rule->cfa.offset > LARGE_ARM_FRAME)
        return true;
    if (!site.exact && rule->pc.kind == US_PLACE_REG && rule->pc.reg == arch->lr)
        return true; /* the call has overwritten it */
    return !arch->caller_save_area && saves_above_cfa(rule);
}

static bool same_place(const struct us_place *left, const struct us_place *right)
{
    if (left->kind != right->kind || left->offset != right->offset)
        return false;
    return left->kind == US_PLACE_AT_CFA || (left->kind == US_PLACE_REG && left->reg == right->reg);
}

static enum us_found first_rule(struct us_module *module, struct us_site site, struct us_rule *rule,
                                struct us_rule *from_code, bool *disputed)
{
    *disputed = false;
    if (trampoline_rule(module, site, rule))
        return US_FOUND;
    enum us_found found = table_rule(module, site, rule);
    if (found != US_FOUND)
        return us_code_rule(module, site, rule) == US_FOUND ? US_FOUND : found;
    if (is_doubtful(module->arch, site, rule) && us_code_rule(module, site, from_code) == US_FOUND)
        *disputed =
            !same_place(&rule->cfa, &from_code->cfa) || !same_place(&rule->pc, &from_code->pc);
    return US_FOUND;
}

enum us_found us_first_rule(struct us_module *module, struct us_site site, struct us_rule *rule,
                            bool *disputed)
{
    struct us_rule from_code;
    return first_rule(module, site, rule, &from_code, disputed);
}

enum us_found us_choose_rule(struct us_module *module, struct us_site site, struct us_rule *rule)
{
    struct us_rule from_code;
    bool disputed;
    enum us_found found = first_rule(module, site, rule, &from_code, &disputed);
    if (disputed)
        *rule = from_code;
    return found;
}
