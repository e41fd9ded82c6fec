/* Tables say where the return address can be found, not whether the frame pointer has been set or
 * the link register reloaded: compilers bring them up to date late, in prologues and epilogues
 * alike. The few instructions around the PC settle that. */
#include "unwind/chain/site.h"

#include "base/map.h"
#include "base/table.h"
#include "unwind/code/peek.h"
#include "unwind/tables/fde.h"
#include "unwind/unwinder.h"

#include <stdlib.h>

enum { FIRST_SLOTS = 1 << 14, MOST_SLOTS = 1 << 18, LOOK_AHEAD = 64, LOOK_BEHIND = 12 };

struct cached_site {
    const struct us_module *module; /* null in a free slot */
    uint64_t address;
    uint8_t kind;
    struct us_chain_site site;
};

/* At most half full. It forgets everything when it grows, and at its limit of 6 MB. */
struct us_site_cache {
    size_t mask, count;
    struct cached_site slots[];
};

/* What the straight run of instructions from a PC reveals. */
struct outlook {
    bool builds_frame; /* it links a record, or allocates where there are none: a prologue */
    bool leaves;       /* it leaves the function with the frame pointer as it is: an epilogue */
    bool reloads_fp;   /* it has yet to take the frame pointer back from the stack */
    bool keeps_lr;     /* and it gets that far without a write to the link register */
};

static bool decode_at(const struct us_module *module, uint64_t address, struct us_insn *insn)
{
    return us_code_decode_at(module, (struct us_position){address, false}, insn);
}

static bool writes(const struct us_insn *insn, unsigned reg)
{
    if (reg == US_REG_NONE)
        return false;
    for (unsigned i = 0; i < insn->effect_count; i++)
        if (insn->effects[i].reg == reg && insn->effects[i].op != US_OP_STORE &&
            insn->effects[i].op != US_OP_SIGN)
            return true;
    return insn->clobbers >> reg & 1;
}

/* The effect that sets `reg` to SP plus a constant, or null. */
static const struct us_effect *set_from_sp(const struct us_arch *arch, const struct us_insn *insn,
                                           unsigned reg)
{
    for (unsigned i = 0; i < insn->effect_count; i++) {
        const struct us_effect *effect = &insn->effects[i];
        if (effect->op == US_OP_ADD && effect->reg == reg && effect->base == arch->sp)
            return effect;
    }
    return NULL;
}

static bool builds_frame(const struct us_arch *arch, const struct us_insn *insn)
{
    if (arch->chain.fp != US_REG_NONE)
        return set_from_sp(arch, insn, arch->chain.fp);
    const struct us_effect *effect = set_from_sp(arch, insn, arch->sp);
    return effect && effect->value < 0;
}

/* Whether SP is where it was on entry. */
static bool has_no_frame(const struct us_arch *arch, const struct us_rule *rule)
{
    int pushed = arch->lr == US_REG_NONE ? arch->word_size : 0;
    const struct us_place *sp = &rule->regs[arch->sp];
    /* A copy of SP in the caller's save area, seen from the caller's SP. */
    if (rule->cfa.kind == US_PLACE_AT_REG && rule->cfa.reg == arch->sp)
        return rule->cfa.offset > 0 && rule->cfa.offset < arch->cfa_bias;
    return rule->cfa.kind == US_PLACE_REG && rule->cfa.reg == arch->sp &&
           (int64_t)rule->cfa.offset + (sp->kind == US_PLACE_CFA ? sp->offset : 0) == pushed;
}

static bool returns_by_lr(const struct us_arch *arch, const struct us_rule *rule)
{
    return rule->pc.kind == US_PLACE_REG && rule->pc.reg == arch->lr;
}

static bool is_tail_call(struct us_module *module, uint64_t address)
{
    struct us_rule rule;
    return us_choose_rule(module, (struct us_site){address, true, US_ISA_UNKNOWN}, &rule) ==
               US_FOUND &&
           has_no_frame(module->arch, &rule) &&
           (module->arch->lr == US_REG_NONE || returns_by_lr(module->arch, &rule));
}

static struct outlook look_ahead(struct us_module *module, uint64_t address)
{
    const struct us_arch *arch = module->arch;
    bool keeps_lr = true;
    struct us_insn insn;
    /* A PC does not say which of two instruction sets to decode. */
    for (unsigned i = 0; i < LOOK_AHEAD && !arch->has_thumb && decode_at(module, address, &insn);
         i++, address += insn.length) {
        if (builds_frame(arch, &insn))
            return (struct outlook){.builds_frame = true, .keeps_lr = keeps_lr};
        if (writes(&insn, arch->chain.fp))
            return (struct outlook){.reloads_fp = insn.effect_count == 1 &&
                                                  insn.effects[0].op == US_OP_LOAD &&
                                                  insn.effects[0].base == arch->sp};
        if (insn.flow == US_FLOW_CALL || insn.flow == US_FLOW_TRAP)
            break;
        keeps_lr = keeps_lr && !writes(&insn, arch->lr);
        if (insn.flow == US_FLOW_RETURN)
            return (struct outlook){.leaves = true,
                                    .keeps_lr = keeps_lr && insn.target_reg == arch->lr};
        if (insn.flow == US_FLOW_JUMP && insn.condition == US_ALWAYS) {
            bool leaves = is_tail_call(module, address);
            return (struct outlook){.leaves = leaves, .keeps_lr = leaves && keeps_lr};
        }
    }
    return (struct outlook){0};
}

/* Some compilers describe the whole prologue at its end, after the record has been linked. Only
 * instructions of one length can be read backwards. */
static bool was_just_linked(const struct us_module *module, uint64_t address)
{
    const struct us_arch *arch = module->arch;
    struct us_insn insn;
    if (arch->decoder->alignment != 4 || arch->has_thumb)
        return false;
    for (unsigned i = 1; i <= LOOK_BEHIND && decode_at(module, address - 4 * i, &insn); i++) {
        if (builds_frame(arch, &insn))
            return true;
        if (insn.flow != US_FLOW_NEXT || writes(&insn, arch->chain.fp))
            break;
    }
    return false;
}

static bool saves_record(const struct us_arch *arch, const struct us_rule *rule)
{
    const struct us_place *next = &rule->regs[arch->chain.fp];
    /* A realigned frame is described by expressions, and keeps a copy of the return address. */
    if (next->kind == US_PLACE_AT_EXPRESSION || next->kind == US_PLACE_AT_REG)
        return true;
    return next->kind == US_PLACE_AT_CFA && rule->pc.kind == US_PLACE_AT_CFA &&
           (int64_t)rule->pc.offset - next->offset ==
               arch->chain.return_offset - arch->chain.next_offset;
}

/* Go's tables leave the frame pointer out, so where a table shows no record the code is read. */
static bool has_record(struct us_module *module, struct us_site site, const struct us_rule *rule)
{
    const struct us_arch *arch = module->arch;
    if (saves_record(arch, rule))
        return true;
    struct us_rule read;
    return rule->via != US_VIA_CODE && !has_no_frame(arch, rule) &&
           rule->regs[arch->chain.fp].kind == US_PLACE_SAME &&
           us_code_rule(module, site, &read) == US_FOUND && saves_record(arch, &read);
}

static bool starts_with_record(const struct us_module *module, uint64_t address)
{
    enum { PROLOGUE = 4 };
    struct us_insn insn;
    for (unsigned i = 0; i < PROLOGUE && decode_at(module, address, &insn);
         i++, address += insn.length)
        if (builds_frame(module->arch, &insn))
            return true;
    return false;
}

/* On x86, a table turns to the frame pointer once that is set. So if one has not, and the prologue
 * does not set it, the register was only the first to be pushed. */
static bool only_saves_fp(struct us_module *module, struct us_site site, const struct us_rule *rule)
{
    const struct us_arch *arch = module->arch;
    struct us_fde fde;
    return arch->lr == US_REG_NONE && rule->via == US_VIA_CFI && rule->cfa.kind == US_PLACE_REG &&
           rule->cfa.reg == arch->sp && saves_record(arch, rule) &&
           us_find_in_eh_frame(module, us_site_row(site), &fde) == US_FOUND &&
           !starts_with_record(module, fde.start);
}

static void judge_records(struct us_module *module, struct us_site site, const struct us_rule *rule,
                          struct us_chain_site *result)
{
    const struct us_arch *arch = module->arch;
    bool linked = has_record(module, site, rule) && !only_saves_fp(module, site, rule);
    bool owns_fp = rule->cfa.kind == US_PLACE_REG && rule->cfa.reg == arch->chain.fp;
    /* x86's tables are exact, which leaves one doubt: whether a saved record is linked yet. */
    if (site.exact && (arch->lr != US_REG_NONE || (linked && !owns_fp))) {
        struct outlook ahead = look_ahead(module, site.address);
        bool in_prologue = ahead.builds_frame && linked && rule->cfa.reg != arch->chain.fp;
        result->lr_is_live =
            returns_by_lr(arch, rule) || (ahead.keeps_lr && (in_prologue || ahead.leaves));
        if (in_prologue || ahead.leaves)
            linked = false;
        else if (returns_by_lr(arch, rule) && has_no_frame(arch, rule))
            linked = was_just_linked(module, site.address);
        else if (returns_by_lr(arch, rule) && ahead.reloads_fp)
            linked = rule->regs[arch->chain.fp].kind == US_PLACE_AT_CFA &&
                     rule->regs[arch->chain.fp].offset == arch->chain.next_offset;
    }
    result->linkage = linked    ? US_LINKAGE_LINKED
                      : owns_fp ? US_LINKAGE_UNFILLED
                                : US_LINKAGE_SKIPPED;
}

static bool is_about_to_store_back_chain(const struct us_module *module, uint64_t address)
{
    enum { NEARBY = 16 };
    const struct us_arch *arch = module->arch;
    struct us_insn insn;
    for (unsigned i = 0; i < NEARBY && decode_at(module, address, &insn) &&
                         insn.flow == US_FLOW_NEXT && !writes(&insn, arch->sp);
         i++, address += insn.length)
        for (const struct us_effect *effect = insn.effects;
             effect < insn.effects + insn.effect_count; effect++)
            if (effect->op == US_OP_STORE && effect->base == arch->sp && effect->value == 0)
                return true;
    return false;
}

static void judge_slots(struct us_module *module, struct us_site site, const struct us_rule *rule,
                        struct us_chain_site *result)
{
    const struct us_arch *arch = module->arch;
    bool frameless = has_no_frame(arch, rule);
    result->linkage = frameless                       ? US_LINKAGE_SKIPPED
                      : rule->pc.kind == US_PLACE_REG ? US_LINKAGE_UNFILLED
                                                      : US_LINKAGE_LINKED;
    if (!site.exact)
        return;
    struct outlook ahead = look_ahead(module, site.address);
    result->unchained = !frameless && is_about_to_store_back_chain(module, site.address);
    result->lr_is_live = returns_by_lr(arch, rule) ||
                         (ahead.keeps_lr && (ahead.leaves || (frameless && ahead.builds_frame)));
}

/* No rule leads from one stack to another, but a frame record does, if the prologue links one. */
static enum us_linkage linkage_of_stack_switch(struct us_module *module, struct us_site site)
{
    struct us_function function;
    if (!module->function_at || !module->function_at(module->owner, us_site_row(site), &function))
        return US_LINKAGE_UNKNOWN;
    return look_ahead(module, function.start).builds_frame ? US_LINKAGE_LINKED : US_LINKAGE_SKIPPED;
}

static struct us_chain_site examine(struct us_unwinder *unwinder, const struct us_frame *frame,
                                    struct us_site site)
{
    struct us_module *module = frame->region->module;
    struct us_chain_site result = {0};
    struct us_rule rule;
    bool covered = us_frame_rule(unwinder, frame, site.isa, &rule);
    result.trampoline = covered && rule.signal_frame;
    if (result.trampoline)
        return result;
    result.root =
        (!covered || rule.outermost) && us_frame_root(unwinder, frame, site.isa) >= US_ROOT_YES;
    result.planted =
        us_ask(&unwinder->cache, frame, site.isa, US_ASK_RULE)->flags & US_CACHED_PLANTED;
    result.after_call = !site.exact && us_frame_follows_call(unwinder, frame, site.isa);
    if (covered && rule.switched_stack)
        result.linkage = (uint8_t)linkage_of_stack_switch(module, site);
    if (!covered || rule.outermost || result.root)
        return result;
    if (module->arch->chain.fp == US_REG_NONE)
        judge_slots(module, site, &rule, &result);
    else
        judge_records(module, site, &rule, &result);
    return result;
}

/* Null when memory runs out. */
static struct us_site_cache *cache_with_room(struct us_unwinder *unwinder)
{
    struct us_site_cache **cache = &unwinder->chain_sites;
    if (*cache && (*cache)->count <= (*cache)->mask / 2)
        return *cache;
    size_t slots = *cache ? ((*cache)->mask + 1) * 4 : FIRST_SLOTS;
    slots = slots < MOST_SLOTS ? slots : MOST_SLOTS;
    free(*cache);
    *cache = us_table_alloc(1, sizeof **cache + slots * sizeof(struct cached_site));
    if (*cache)
        (*cache)->mask = slots - 1;
    return *cache;
}

struct us_chain_site us_chain_site(struct us_unwinder *unwinder, const struct us_frame *frame,
                                   enum us_isa isa)
{
    const struct us_region *region = frame->region;
    if (!region || region->kind != US_REGION_MODULE || !region->module)
        return (struct us_chain_site){.trampoline =
                                          region && region->kind == US_REGION_SIGNAL_PAGE};

    struct us_site site = {frame->ip - region->bias, frame->exact, isa};
    struct us_site_cache *cache = cache_with_room(unwinder);
    if (!cache)
        return examine(unwinder, frame, site);

    uint8_t kind = (uint8_t)(isa << 1 | site.exact);
    for (size_t i = (size_t)us_hash_pair((uintptr_t)region->module, site.address);; i++) {
        struct cached_site *slot = &cache->slots[i & cache->mask];
        if (!slot->module) {
            *slot = (struct cached_site){region->module, site.address, kind,
                                         examine(unwinder, frame, site)};
            cache->count++;
        }
        if (slot->module == region->module && slot->address == site.address && slot->kind == kind)
            return slot->site;
    }
}
