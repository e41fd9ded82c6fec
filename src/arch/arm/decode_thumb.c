/* Thumb's 16-bit instructions. */
#include "arch/arm/decode.h"

enum { PUSH = 0x092d0000, POP = 0x08bd0000, STM = 0x08a00000, LDM = 0x08900000 };

static void transfer(struct us_arm_decoding *to, bool load, unsigned reg, unsigned base,
                     uint32_t index, unsigned size)
{
    us_arm_transfer(to, (struct us_arm_transfer){.reg = reg,
                                                 .second = US_REG_NONE,
                                                 .base = base,
                                                 .size = size,
                                                 .offset = index * size,
                                                 .load = load,
                                                 .before = true});
}

static bool decode_arithmetic(struct us_arm_decoding *to, uint32_t half, bool in_block)
{
    unsigned low = us_bits(half, 2, 0);
    unsigned middle = us_bits(half, 5, 3);
    unsigned third = us_bits(half, 8, 6);
    unsigned high = us_bits(half, 10, 8);
    int64_t byte = us_bits(half, 7, 0);
    to->insn->sets_flags = !in_block;
    switch (half >> 11) {
    case 3:
        if (us_bit(half, 10))
            us_arm_add(to, low, middle, us_bit(half, 9) ? -(int64_t)third : third);
        else
            us_arm_add_register(to, low, middle, third, 0, us_bit(half, 9));
        return true;
    case 4:
        us_arm_add(to, high, US_REG_NONE, byte);
        return true;
    case 5:
        to->insn->sets_flags = true;
        us_emit_limit(to->insn, US_REG_NONE, byte + 1);
        return true;
    case 6:
    case 7:
        us_arm_add(to, high, high, us_bit(half, 11) ? -byte : byte);
        return true;
    default:
        if (half >> 6 == 0)
            us_arm_add(to, low, middle, 0);
        else
            us_arm_clobber(to, low);
        return true;
    }
}

static bool decode_on_registers(struct us_arm_decoding *to, uint32_t half, bool in_block)
{
    unsigned operation = us_bits(half, 9, 6);
    bool compares = operation == 8 || operation == 10 || operation == 11;
    to->insn->sets_flags = compares || !in_block;
    if (!compares)
        us_arm_clobber(to, us_bits(half, 2, 0));
    return true;
}

static bool decode_on_high_registers(struct us_arm_decoding *to, uint32_t half)
{
    unsigned rd = us_bits(half, 7, 7) << 3 | us_bits(half, 2, 0);
    unsigned rm = us_bits(half, 6, 3);
    switch (us_bits(half, 9, 8)) {
    case 0:
        us_arm_add_register(to, rd, rd, rm, 0, false);
        break;
    case 1:
        to->insn->sets_flags = true;
        break;
    case 2:
        us_arm_add(to, rd, rm, 0);
        to->insn->padding = half == 0x46c0;
        break;
    default:
        us_arm_branch_exchange(to, rm, us_bit(half, 7));
        return us_bits(half, 2, 0) == 0;
    }
    if (to->insn->flow == US_FLOW_JUMP) /* stays in Thumb */
        us_emit(to->insn, US_OP_OR, US_REG_TEMP, US_REG_TEMP, 0, 1);
    return true;
}

static bool decode_miscellaneous(struct us_arm_decoding *to, uint32_t half)
{
    uint32_t byte = us_bits(half, 7, 0);
    switch (us_bits(half, 11, 8)) {
    case 0x0:
        us_arm_add(to, US_ARM_SP, US_ARM_SP, (us_bit(half, 7) ? -4 : 4) * (int64_t)(byte & 0x7f));
        return true;
    case 0x1:
    case 0x3:
    case 0x9:
    case 0xb: /* cbz, cbnz */
        us_arm_branch(to, US_FLOW_JUMP, us_bits(half, 9, 9) << 6 | us_bits(half, 7, 3) << 1, 8);
        to->insn->condition = US_IF_UNKNOWN;
        return true;
    case 0x2:
    case 0xa:
        us_arm_clobber(to, us_bits(half, 2, 0));
        return true;
    case 0x4:
    case 0x5:
        return us_arm_transfer_many(to, PUSH | us_bits(half, 8, 8) << US_ARM_LR | byte);
    case 0xc:
    case 0xd:
        return us_arm_transfer_many(to, POP | us_bits(half, 8, 8) << US_ARM_PC | byte);
    case 0xe:
        to->insn->flow = US_FLOW_TRAP;
        return true;
    case 0xf:
        if (byte & 0xf) /* it */
            to->insn->next_state = (uint8_t)byte;
        to->insn->padding = byte == 0;
        return byte < 0xf0;
    default:
        return false;
    }
}

static bool decode_conditional_branch(struct us_arm_decoding *to, uint32_t half)
{
    unsigned condition = us_bits(half, 11, 8);
    if (condition == 0xf) {
        us_arm_system_call(to);
    } else if (condition == 0xe) {
        to->insn->flow = US_FLOW_TRAP;
    } else {
        us_arm_branch(to, US_FLOW_JUMP, us_bits(half, 7, 0) << 1, 9);
        to->insn->condition = us_arm_condition(condition);
    }
    return true;
}

bool us_arm_decode_half(struct us_arm_decoding *to, uint32_t half, bool in_block)
{
    unsigned low = us_bits(half, 2, 0);
    unsigned middle = us_bits(half, 5, 3);
    unsigned high = us_bits(half, 10, 8);
    uint32_t byte = us_bits(half, 7, 0);
    bool load = us_bit(half, 11);
    switch (half >> 12) {
    case 0x4:
        if (!load)
            return us_bit(half, 10) ? decode_on_high_registers(to, half)
                                    : decode_on_registers(to, half, in_block);
        transfer(to, true, high, US_ARM_PC, byte, 4);
        return true;
    case 0x5:
        if (us_bits(half, 11, 9) == 4)
            us_arm_load_indexed(to, low, middle, us_bits(half, 8, 6), 0);
        else if (us_bits(half, 11, 9) >= 3)
            us_arm_clobber(to, low);
        return true;
    case 0x6:
    case 0x7:
    case 0x8:
        transfer(to, load, low, middle, us_bits(half, 10, 6), half >> 12 == 6 ? 4 : 1);
        return true;
    case 0x9:
        transfer(to, load, high, US_ARM_SP, byte, 4);
        return true;
    case 0xa:
        us_arm_add_constant(to, high, us_bit(half, 11) ? US_ARM_SP : US_ARM_PC, 4 * byte);
        return true;
    case 0xb:
        return decode_miscellaneous(to, half);
    case 0xc: /* A base that is among the loaded registers is loaded after its update. */
        return us_arm_transfer_many(to, (load ? LDM | STM : STM) | high << 16 | byte);
    case 0xd:
        return decode_conditional_branch(to, half);
    case 0xe:
        us_arm_branch(to, US_FLOW_JUMP, us_bits(half, 10, 0) << 1, 12);
        return true;
    default:
        return decode_arithmetic(to, half, in_block);
    }
}
