#include "facts.h"

static const struct value unseen = {0, VALUE_UNSEEN}, other = {0, VALUE_OTHER};

static struct value entry(unsigned reg)
{
    return (struct value){(int32_t)reg, VALUE_ENTRY};
}

static struct value stack(int32_t offset)
{
    return (struct value){offset, VALUE_STACK};
}

static bool same(struct value a, struct value b)
{
    return a.kind == b.kind && a.number == b.number;
}

static bool is_callee_saved(const struct us_arch *arch, unsigned reg)
{
    return arch->callee_saved >> reg & 1;
}

static struct value plus(struct value value, int64_t addend)
{
    if (addend == 0 || value.kind == VALUE_UNSEEN)
        return value;
    if (value.kind != VALUE_CONSTANT && value.kind != VALUE_STACK)
        return other;
    return (struct value){(int32_t)((uint32_t)value.number + (uint32_t)addend), value.kind};
}

static struct value reg_value(const struct facts *facts, unsigned reg)
{
    return reg == US_REG_NONE ? (struct value){0, VALUE_CONSTANT} : facts->regs[reg];
}

static struct value load(const struct facts *facts, struct value address)
{
    if (address.kind != VALUE_STACK)
        return address.kind == VALUE_CONSTANT ? other : unseen;
    for (unsigned i = 0; i < facts->slot_count; i++)
        if (facts->slots[i].offset == address.number)
            return facts->slots[i].value;
    return facts->from_entry ? other : unseen;
}

static void store(struct facts *facts, struct value address, struct value value)
{
    if (address.kind != VALUE_STACK)
        return;
    for (unsigned i = 0; i < facts->slot_count; i++)
        if (facts->slots[i].offset == address.number)
            facts->slots[i--] = facts->slots[--facts->slot_count];
    if (value.kind == VALUE_OTHER || value.kind == VALUE_CONSTANT)
        return;
    if (facts->slot_count < MAX_SLOTS)
        facts->slots[facts->slot_count++] = (struct slot){address.number, value};
    else
        facts->from_entry = false;
}

static struct value evaluate(const struct facts *facts, struct value cfa, struct us_place place,
                             unsigned reg)
{
    switch (place.kind) {
    case US_PLACE_SAME:
        return reg_value(facts, reg);
    case US_PLACE_AT_CFA:
        return load(facts, plus(cfa, place.offset));
    case US_PLACE_CFA:
        return plus(cfa, place.offset);
    case US_PLACE_REG:
        return plus(reg_value(facts, place.reg), place.offset);
    case US_PLACE_AT_REG:
        return plus(load(facts, plus(reg_value(facts, place.reg), place.offset)), place.addend);
    case US_PLACE_AT_POINTER:
        return load(facts, plus(load(facts, plus(reg_value(facts, place.reg), place.offset)),
                                place.addend));
    default:
        return unseen;
    }
}

bool facts_can_use(const struct us_rule *table)
{
    return table->cfa.kind == US_PLACE_REG && !table->signal_frame && !table->outermost &&
           (table->pc.kind == US_PLACE_REG || table->pc.kind == US_PLACE_AT_CFA);
}

static void assume_place(struct facts *facts, struct value cfa, struct us_place place, unsigned reg)
{
    if (place.kind == US_PLACE_SAME)
        facts->regs[reg] = entry(reg);
    else if (place.kind == US_PLACE_REG && place.offset == 0)
        facts->regs[place.reg] = entry(reg);
    else if (place.kind == US_PLACE_AT_CFA)
        store(facts, plus(cfa, place.offset), entry(reg));
}

static bool looks_like_entry(const struct us_arch *arch, const struct us_rule *table)
{
    int pushed = arch->lr == US_REG_NONE ? arch->word_size : 0;
    return table->cfa.reg == arch->sp && table->cfa.offset == pushed + arch->cfa_bias &&
           (pushed || table->pc.kind == US_PLACE_REG);
}

bool facts_assume(struct facts *facts, const struct us_arch *arch, const struct us_rule *table)
{
    struct value cfa = stack(arch->cfa_bias), base = plus(cfa, -(int64_t)table->cfa.offset);
    struct value held = facts->regs[table->cfa.reg];
    bool contradicts = facts->reached && held.kind == VALUE_STACK && !same(held, base);
    if (contradicts && !facts->after_call)
        return false;
    if (contradicts || !facts->reached)
        *facts = (struct facts){.reached = true, .from_entry = looks_like_entry(arch, table)};
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++)
        if (is_callee_saved(arch, reg) && reg != arch->lr)
            assume_place(facts, cfa, table->regs[reg], reg);
    assume_place(facts, cfa, table->pc, arch->lr);
    /* s390x saves SP next to the return address, which a rule from CFI does not show. */
    struct value sp_slot = plus(cfa, table->pc.offset + arch->word_size);
    if (arch->cfa_bias && table->pc.kind == US_PLACE_AT_CFA &&
        load(facts, sp_slot).kind == VALUE_UNSEEN)
        store(facts, sp_slot, stack(0));
    facts->regs[table->cfa.reg] = base;
    return true;
}

static struct value combine(const struct facts *facts, const struct us_effect *effect)
{
    struct value base = reg_value(facts, effect->base), index = reg_value(facts, effect->index);
    if (index.kind == VALUE_CONSTANT) {
        int64_t amount = (int32_t)(uint32_t)((uint64_t)index.number << effect->value);
        return plus(base, effect->op == US_OP_SUB_REG ? -amount : amount);
    }
    if (base.kind == VALUE_CONSTANT && effect->op == US_OP_ADD_REG && effect->value == 0)
        return plus(index, base.number);
    return base.kind == VALUE_UNSEEN || index.kind == VALUE_UNSEEN ? unseen : other;
}

static void apply_effect(struct facts *facts, const struct us_arch *arch,
                         const struct us_effect *effect)
{
    struct value base = reg_value(facts, effect->base), result = other;
    switch (effect->op) {
    case US_OP_ADD:
        result = plus(base, effect->value);
        break;
    case US_OP_ADD_REG:
    case US_OP_SUB_REG:
        result = combine(facts, effect);
        break;
    case US_OP_AND:
    case US_OP_OR:
        if (base.kind == VALUE_CONSTANT)
            result =
                (struct value){(int32_t)(effect->op == US_OP_AND ? base.number & effect->value
                                                                 : base.number | effect->value),
                               VALUE_CONSTANT};
        break;
    case US_OP_LOAD:
    case US_OP_LOAD_SIGNED:
        if (base.kind == VALUE_CONSTANT) /* perhaps the size of a large frame */
            result = unseen;
        else if (effect->size == arch->word_size)
            result = load(facts, plus(base, effect->value));
        break;
    case US_OP_STORE:
        if (effect->reg != US_REG_NONE && effect->size == arch->word_size)
            result = facts->regs[effect->reg];
        store(facts, plus(base, effect->value), result);
        return;
    case US_OP_INDEX:
        result = unseen;
        break;
    default:
        return;
    }
    facts->regs[effect->reg] = result;
}

void facts_apply(struct facts *facts, const struct us_arch *arch, const struct us_insn *insn)
{
    for (unsigned i = 0; i < insn->effect_count; i++)
        apply_effect(facts, arch, &insn->effects[i]);
    facts->after_call |= insn->flow == US_FLOW_CALL;
    bool usual_call = insn->flow == US_FLOW_CALL && insn->link == arch->lr;
    for (unsigned reg = 0; reg <= US_REG_TEMP; reg++) {
        if (insn->clobbers >> reg & 1)
            facts->regs[reg] = other;
        /* A compiler may know that a callee spares a volatile register. */
        else if (usual_call && reg != arch->sp && !is_callee_saved(arch, reg))
            facts->regs[reg] = unseen;
    }
    if (insn->flow == US_FLOW_CALL && insn->link != US_REG_NONE)
        facts->regs[insn->link] = other;
}

static struct value join(struct value a, struct value b)
{
    if (same(a, b))
        return a;
    return a.kind == VALUE_UNSEEN || b.kind == VALUE_UNSEEN ? unseen : other;
}

void facts_join(struct facts *facts, const struct facts *second)
{
    if (!facts->reached || !second->reached) {
        if (second->reached)
            *facts = *second;
        return;
    }
    for (unsigned reg = 0; reg <= US_REG_TEMP; reg++)
        facts->regs[reg] = join(facts->regs[reg], second->regs[reg]);
    for (unsigned i = 0; i < facts->slot_count; i++) {
        struct slot *slot = &facts->slots[i];
        slot->value = join(slot->value, load(second, stack(slot->offset)));
    }
    facts->after_call = facts->after_call || second->after_call;
    facts->from_entry = facts->from_entry && second->from_entry;
}

struct finding {
    enum verdict verdict;
    unsigned blamed;
};

static void judge_value(struct value found, struct value wanted, unsigned reg,
                        enum verdict otherwise, struct finding *worst)
{
    enum verdict verdict = same(found, wanted)          ? VERDICT_AGREES
                           : found.kind == VALUE_UNSEEN ? VERDICT_UNPROVED
                                                        : otherwise;
    if (verdict > worst->verdict)
        *worst = (struct finding){verdict, reg};
}

enum verdict facts_judge(const struct facts *facts, const struct us_arch *arch,
                         const struct us_rule *rule, unsigned *blamed)
{
    struct finding worst = {VERDICT_AGREES, US_REG_NONE};
    struct value cfa = evaluate(facts, unseen, rule->cfa, US_REG_NONE);
    struct us_place sp = rule->regs[arch->sp];
    judge_value(sp.kind == US_PLACE_SAME ? cfa : evaluate(facts, cfa, sp, arch->sp), stack(0),
                arch->sp, VERDICT_WRONG, &worst);
    judge_value(evaluate(facts, cfa, rule->pc, arch->lr), entry(arch->lr), US_REG_NONE,
                VERDICT_WRONG, &worst);
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++)
        if (is_callee_saved(arch, reg) && reg != arch->lr &&
            rule->regs[reg].kind != US_PLACE_UNKNOWN)
            judge_value(evaluate(facts, cfa, rule->regs[reg], reg), entry(reg), reg,
                        VERDICT_WRONG_REGISTER, &worst);
    *blamed = worst.blamed;
    return worst.verdict;
}
