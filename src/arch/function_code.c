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

size_t us_code_constants(struct us_code code, uint64_t size, uint64_t *constants, size_t room)
{
    uint64_t held[US_REG_TEMP + 1] = {0}; /* zero when it is not a constant */
    struct us_insn insn;
    size_t count = 0;
    for (uint64_t start = code.address; code.address - start < size && us_decode(&code, &insn);) {
        for (const struct us_effect *effect = insn.effects;
             effect < insn.effects + insn.effect_count; effect++) {
            uint64_t base = effect->base <= US_REG_TEMP ? held[effect->base] : 0;
            if (base && (effect->value || effect->op != US_OP_ADD))
                count = without(constants, count, base);
            if (effect->op == US_OP_STORE || effect->reg > US_REG_TEMP)
                continue;
            bool is_constant = effect->op == US_OP_ADD && (base || effect->base == US_REG_NONE);
            held[effect->reg] = is_constant ? base + (uint64_t)effect->value : 0;
            if (is_constant && count < room) {
                count = without(constants, count, held[effect->reg]);
                constants[count++] = held[effect->reg];
            }
        }
        for (uint64_t left = insn.clobbers; left; left &= left - 1)
            held[__builtin_ctzll(left)] = 0;
        step_over(&code, &insn);
    }
    return count;
}
