/* Finds the rule for an address. A binary may have several sources of rules: signal trampolines,
 * four kinds of table, and its instructions. This file asks them in order, and knows the places
 * where compilers' tables are wrong, so that the instructions are read there too. */
#include "arch/insn.h"
#include "unwind/runtime.h"
#include "unwind/sources.h"

enum { LARGE_ARM_FRAME = 512, LARGE_FRAME = 2047 };

/* The rule of the signal trampoline at the site, if one is there. Otherwise `rule` is untouched. */
static bool trampoline_rule(const struct us_module *module, const struct us_segment *segment,
                            struct us_site site, struct us_rule *rule)
{
    const struct us_arch *arch = module->arch;
    struct us_rule found = {0};
    if (!arch->signal_rule || !segment ||
        !arch->signal_rule(arch, segment->bytes, (size_t)(site.address - segment->address), &found))
        return false;
    *rule = found;
    return true;
}

bool us_is_trampoline(const struct us_module *module, struct us_site site)
{
    struct us_rule rule;
    return trampoline_rule(module, us_module_segment(module, site.address), site, &rule);
}

typedef enum us_found source(struct us_module *, struct us_site, struct us_rule *);

/* Whether the source has a rule. `found` keeps US_MALFORMED from an earlier source, so that a
 * damaged table is reported as such when no later one covers the site. */
static bool ask(source *ask_source, struct us_module *module, struct us_site site,
                struct us_rule *rule, enum us_found *found)
{
    enum us_found answer = ask_source(module, site, rule);
    if (answer != US_NOT_COVERED)
        *found = answer;
    return answer == US_FOUND;
}

/* Corrects the rule in those of Go's assembly routines that switch stacks, start them or are
 * entered by preemption. Both .debug_frame and their instructions show ordinary functions. */
static enum us_found allow_for_go(const struct us_module *module, struct us_site site,
                                  struct us_rule *rule, enum us_found found)
{
    enum us_role role = us_role_at(module, us_site_row(site));
    if (role == US_ROLE_PREEMPTS && found == US_FOUND && module->arch->lr == US_REG_NONE) {
        rule->signal_frame = true;
        return found;
    }
    bool is_root = role == US_ROLE_STARTS_THREAD || role == US_ROLE_ENDS_GOROUTINE;
    if (!is_root && (role != US_ROLE_SWITCHES_STACK || site.exact))
        return found;
    *rule = (struct us_rule){.via = US_VIA_CODE,
                             .outermost = true,
                             .switched_stack = !is_root,
                             .cfa.kind = US_PLACE_UNKNOWN,
                             .pc.kind = US_PLACE_UNKNOWN};
    return US_FOUND;
}

/* The first rule that any source gives. .debug_frame may need inflating, so it is asked late. */
static enum us_found find_rule(struct us_module *module, struct us_site site, struct us_rule *rule)
{
    enum us_found found = US_NOT_COVERED;
    /* A trampoline wins over .eh_frame, but is tested second: the table lookup hides the cache miss
     * on its bytes. */
    const struct us_segment *segment = us_module_segment(module, site.address);
    if (segment)
        __builtin_prefetch(segment->bytes.data + (site.address - segment->address));
    bool in_eh_frame = ask(us_eh_frame_rule, module, site, rule, &found);
    if (trampoline_rule(module, segment, site, rule) || in_eh_frame ||
        ask(us_sframe_rule, module, site, rule, &found))
        return US_FOUND;
    if (!ask(us_debug_frame_rule, module, site, rule, &found) &&
        !ask(us_exidx_rule, module, site, rule, &found) &&
        us_code_rule(module, site, rule) == US_FOUND)
        found = US_FOUND;
    return allow_for_go(module, site, rule, found);
}

static bool is_in_link_register(const struct us_arch *arch, const struct us_place *place)
{
    return place->kind == US_PLACE_REG && place->reg == arch->lr;
}

/* Whether a table's rule is of a kind that is known to be wrong at some sites like this one. */
static bool is_doubtful(const struct us_arch *arch, struct us_site site, const struct us_rule *rule)
{
    if (rule->signal_frame || rule->outermost || rule->via == US_VIA_CODE)
        return false;
    if (!site.exact) /* after a call, the return address cannot be in the link register */
        return rule->doubtful || is_in_link_register(arch, &rule->pc);
    /* With -msave-restore, GCC 12's table frees the frame before the jump to the routine that does.
     */
    if (arch->decoder->millicode_link && rule->cfa.reg == arch->sp &&
        is_in_link_register(arch, &rule->pc))
        return true;
    /* Compilers free a large frame in several instructions, and describe only the last. And ARM's
     * hand-written tables may keep the row of a return for an instruction too long. */
    if (arch->has_thumb && (rule->cfa.offset > LARGE_ARM_FRAME || rule->after_epilogue))
        return true;
    return rule->doubtful || rule->via == US_VIA_EXIDX ||
           (arch->lr != US_REG_NONE && rule->cfa.reg == arch->sp && rule->cfa.offset > LARGE_FRAME);
}

/* In a frame that it has realigned, GCC gives save slots as expressions of the frame pointer. On
 * x86-64 they stay in the table after the epilogue has restored the frame pointer, and then point
 * at junk. Registers that the code shows to be restored are marked so. */
static void mend_realigned_epilogue(struct us_module *module, struct us_site site,
                                    struct us_rule *rule, struct us_rule *from_code)
{
    if (!site.exact || rule->signal_frame || rule->cfa.kind != US_PLACE_REG ||
        rule->regs[module->arch->fp].kind != US_PLACE_AT_EXPRESSION)
        return;
    rule->holds_after = 0;
    if (us_code_rule(module, site, from_code) != US_FOUND || from_code->doubtful)
        return;
    for (unsigned i = 0; i < US_REG_COUNT; i++)
        if (rule->regs[i].kind == US_PLACE_AT_EXPRESSION &&
            from_code->regs[i].kind == US_PLACE_SAME)
            rule->regs[i] = from_code->regs[i];
}

static bool same_place(const struct us_place *left, const struct us_place *right)
{
    if (left->kind != right->kind || left->offset != right->offset)
        return false;
    return left->kind == US_PLACE_AT_CFA || (left->kind == US_PLACE_REG && left->reg == right->reg);
}

/* Clang's table says nothing of a leaf without a frame, though that may save registers below SP and
 * then use them. */
static void add_unlisted_saves(const struct us_arch *arch, struct us_rule *rule,
                               const struct us_rule *from_code)
{
    for (unsigned i = 0; i < US_REG_COUNT; i++)
        if (arch->callee_saved >> i & 1 && rule->regs[i].kind == US_PLACE_SAME &&
            from_code->regs[i].kind == US_PLACE_AT_CFA)
            rule->regs[i] = from_code->regs[i];
}

/* us_first_rule, which also leaves the rule from the code in `from_code` when it disputes. */
static enum us_found first_rule(struct us_module *module, struct us_site site, struct us_rule *rule,
                                struct us_rule *from_code, bool *disputed)
{
    *disputed = false;
    enum us_found found = find_rule(module, site, rule);
    if (found != US_FOUND)
        return found;
    /* libgcc describes all its routines that save registers as if they were the largest. */
    unsigned millicode = module->arch->decoder->millicode_link;
    if (millicode && rule->via != US_VIA_CODE && rule->pc.kind == US_PLACE_REG &&
        rule->pc.reg == millicode)
        return us_code_rule(module, site, rule);
    mend_realigned_epilogue(module, site, rule, from_code);
    if (!is_doubtful(module->arch, site, rule))
        return US_FOUND;
    rule->holds_after = 0;
    found = us_code_rule(module, site, from_code);
    /* On ARM, Clang does not save the return address of a function that never returns. */
    if (found == US_MALFORMED && !rule->after_epilogue &&
        is_in_link_register(module->arch, &rule->pc))
        rule->pc = (struct us_place){.kind = US_PLACE_UNKNOWN};
    if (found != US_FOUND || from_code->doubtful)
        return US_FOUND;
    *disputed = !same_place(&rule->cfa, &from_code->cfa) || !same_place(&rule->pc, &from_code->pc);
    if (!*disputed && site.exact)
        add_unlisted_saves(module->arch, rule, from_code);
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
