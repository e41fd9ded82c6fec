#include "unwind/code/peek.h"

#include "unwind/code/machine.h"

enum { MIN_CALL_LENGTH = 4, MAX_CALL_LENGTH = 8, MAX_TO_RETURN = 128, MAX_RUN = 48 };

bool us_code_at(const struct us_module *module, struct us_position at, struct us_code *code)
{
    return us_code_in(module, us_module_segment(module, at.address), at, code);
}

bool us_code_decode_at(const struct us_module *module, struct us_position at, struct us_insn *insn)
{
    struct us_code code;
    return us_code_at(module, at, &code) && us_decode(&code, insn);
}

bool us_code_enter_call(const struct us_module *module, struct us_position *at, unsigned *link)
{
    for (unsigned length = MIN_CALL_LENGTH; length <= MAX_CALL_LENGTH; length++) {
        struct us_position call = {at->address - length, at->compact};
        struct us_insn insn;
        if (us_code_decode_at(module, call, &insn) && insn.length == length &&
            insn.flow == US_FLOW_CALL && insn.target_reg == US_REG_NONE) {
            *at = (struct us_position){insn.target, at->compact != insn.switches_isa};
            *link = insn.link;
            return true;
        }
    }
    return false;
}

bool us_code_far_target(const struct us_module *module, struct us_position at, uint64_t *target)
{
    struct us_insn high, transfer;
    if (module->arch->lr == US_REG_NONE ||
        !us_code_decode_at(module, (struct us_position){at.address - 4, at.compact}, &high) ||
        high.length != 4 || high.flow != US_FLOW_NEXT ||
        !us_code_decode_at(module, at, &transfer) || transfer.target_reg > US_REG_TEMP)
        return false;
    struct us_machine machine;
    us_machine_start(&machine);
    us_machine_run(&machine, module, &high);
    us_machine_run(&machine, module, &transfer);
    *target = us_value_address(module->arch, machine.regs[transfer.target_reg].offset);
    return machine.regs[transfer.target_reg].kind == US_VALUE_CONSTANT;
}

bool us_code_follows_thunk(const struct us_module *module, struct us_position at)
{
    enum { CALL_LENGTH = 5 };
    struct us_insn insn;
    return module->arch->lr == US_REG_NONE &&
           us_code_decode_at(module, (struct us_position){at.address - CALL_LENGTH, false},
                             &insn) &&
           insn.length == CALL_LENGTH && insn.flow == US_FLOW_NEXT && insn.effect_count == 1 &&
           insn.effects[0].base == US_REG_NONE && (uint64_t)insn.effects[0].value == at.address;
}

unsigned us_code_popped_by(const struct us_module *module, struct us_position entry)
{
    struct us_insn insn;
    for (unsigned i = 0; module->arch->decoder->callees_may_pop && i < MAX_TO_RETURN &&
                         us_code_decode_at(module, entry, &insn);
         i++) {
        if (insn.flow == US_FLOW_RETURN)
            return insn.popped;
        bool jumps = insn.flow == US_FLOW_JUMP && insn.condition == US_ALWAYS;
        if (insn.flow == US_FLOW_TRAP || (jumps && insn.target_reg != US_REG_NONE))
            break;
        entry.address = jumps ? insn.target : entry.address + insn.length;
    }
    return 0;
}

struct us_position us_code_run_start(const struct us_module *module, struct us_position at)
{
    const struct us_decoder *decoder = module->arch->decoder;
    struct us_insn insn;
    for (unsigned i = 0; i < MAX_RUN && us_insn_alignment(decoder, at.compact) == 4; i++) {
        struct us_position before = {at.address - 4, false};
        if (!us_code_decode_at(module, before, &insn) || insn.flow != US_FLOW_NEXT ||
            insn.next_state)
            break;
        at = before;
    }
    return at;
}
