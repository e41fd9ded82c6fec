#include "arch/function_code.h"

static void step_over(struct us_code *code, const struct us_insn *insn)
{
    code->offset += insn->length;
    code->address += insn->length;
    code->state = insn->next_state;
}

uint64_t us_code_reach(struct us_code code, uint64_t limit)
{
    uint64_t start = code.address, furthest = 0;
    struct us_insn insn;
    while (code.address - start < limit) {
        if (!us_decode(&code, &insn))
            break;
        step_over(&code, &insn);
        bool jumps = insn.flow == US_FLOW_JUMP;
        if (jumps && insn.target_reg == US_REG_NONE && insn.target - start < limit &&
            insn.target - start > furthest)
            furthest = insn.target - start;
        bool stops = jumps || insn.flow == US_FLOW_RETURN || insn.flow == US_FLOW_TRAP;
        if (stops && insn.condition == US_ALWAYS && code.address - start > furthest)
            break;
    }
    return code.address - start > furthest ? code.address - start : furthest + 1;
}

static size_t without(uint64_t *constants, size_t count, uint64_t unwanted)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (constants[i] != unwanted)
            constants[kept++] = constants[i];
    return kept;
}

static uint64_t constant_base(const struct us_known_registers *known,
                              const struct us_effect *effect)
{
    return effect->base <= US_REG_TEMP ? known->constants[effect->base] : 0;
}

void us_follow_registers(struct us_known_registers *known, const struct us_insn *insn)
{
    for (const struct us_effect *effect = insn->effects;
         effect < insn->effects + insn->effect_count; effect++) {
        if (effect->op == US_OP_STORE || effect->reg > US_REG_TEMP)
            continue;
        uint64_t base = constant_base(known, effect);
        uint64_t sum = base || effect->base == US_REG_NONE ? base + (uint64_t)effect->value : 0;
        bool moves = effect->op == US_OP_ADD && !effect->value && effect->base <= US_REG_TEMP;
        known->slots[effect->reg] = effect->op == US_OP_LOAD ? sum
                                    : moves                  ? known->slots[effect->base]
                                                             : 0;
        known->constants[effect->reg] = effect->op == US_OP_ADD ? sum : 0;
    }
    for (uint64_t left = insn->clobbers; left; left &= left - 1)
        known->constants[__builtin_ctzll(left)] = known->slots[__builtin_ctzll(left)] = 0;
}

size_t us_code_constants(struct us_code code, uint64_t size, uint64_t *constants, size_t room)
{
    struct us_known_registers known = {0};
    struct us_insn insn;
    size_t count = 0;
    for (uint64_t start = code.address; code.address - start < size && us_decode(&code, &insn);) {
        const struct us_effect *end = insn.effects + insn.effect_count;
        for (const struct us_effect *effect = insn.effects; effect < end; effect++)
            if (effect->value || effect->op != US_OP_ADD)
                count = without(constants, count, constant_base(&known, effect));
        us_follow_registers(&known, &insn);
        for (const struct us_effect *effect = insn.effects; effect < end; effect++) {
            uint64_t constant = effect->op == US_OP_ADD && effect->reg < US_REG_TEMP
                                    ? known.constants[effect->reg]
                                    : 0;
            count = without(constants, count, constant);
            if (constant && count < room)
                constants[count++] = constant;
        }
        step_over(&code, &insn);
    }
    return count;
}
