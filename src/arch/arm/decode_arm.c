/* The ARM instruction set, A32. */
#include "arch/arm/decode.h"

enum operation { SUB = 2, ADD = 4, TST = 8, CMP = 10, CMN = 11, MOV = 13, MVN = 15 };

static unsigned rn(uint32_t word)
{
    return us_bits(word, 19, 16);
}

static unsigned rd(uint32_t word)
{
    return us_bits(word, 15, 12);
}

static unsigned rm(uint32_t word)
{
    return us_bits(word, 3, 0);
}

static bool is_comparison(unsigned operation)
{
    return operation >= TST && operation <= CMN;
}

static bool decode_with_constant(struct us_arm_decoding *to, uint32_t word)
{
    unsigned operation = us_bits(word, 24, 21);
    unsigned rotation = 2 * us_bits(word, 11, 8);
    uint32_t value = us_bits(word, 7, 0) >> rotation | us_bits(word, 7, 0) << (32 - rotation) % 32;
    uint32_t wide = rn(word) << 12 | us_bits(word, 11, 0);
    to->insn->sets_flags = us_bit(word, 20);
    if (is_comparison(operation) && !us_bit(word, 20)) {
        if (operation == TST) /* movw */
            us_arm_add(to, rd(word), US_REG_NONE, wide);
        else if (operation == CMP)
            us_arm_move_top(to, rd(word), wide);
        else /* msr and hints */
            to->insn->sets_flags = rn(word) != 0;
        to->insn->padding = word == 0xe320f000;
    } else if (operation == CMP) {
        us_emit_limit(to->insn, US_REG_NONE, (int64_t)value + 1);
    } else if (operation == ADD || operation == SUB) {
        us_arm_add_constant(to, rd(word), rn(word), operation == ADD ? value : -(int64_t)value);
    } else if (operation == MOV || operation == MVN) {
        us_arm_add(to, rd(word), US_REG_NONE, operation == MOV ? value : ~value);
    } else if (!is_comparison(operation)) {
        us_arm_clobber(to, rd(word));
    }
    return true;
}

static bool decode_with_register(struct us_arm_decoding *to, uint32_t word)
{
    unsigned operation = us_bits(word, 24, 21);
    bool shifts_left = us_bits(word, 6, 4) == 0;
    unsigned shift = us_bits(word, 11, 7);
    to->insn->sets_flags = us_bit(word, 20);
    to->insn->padding = word == 0xe1a00000;
    if (shifts_left && (operation == ADD || operation == SUB))
        us_arm_add_register(to, rd(word), rn(word), rm(word), shift, operation == SUB);
    else if (shifts_left && operation == MOV && shift == 0)
        us_arm_add(to, rd(word), rm(word), 0);
    else if (!is_comparison(operation))
        us_arm_clobber(to, rd(word));
    /* Small numbers read as "andeq", which compilers hardly ever want with r0 in it twice. */
    return word > 0xfff;
}

/* In the place of the comparisons that would set no flags. */
static bool decode_miscellaneous(struct us_arm_decoding *to, uint32_t word)
{
    unsigned kind = us_bits(word, 7, 4);
    unsigned variant = us_bits(word, 22, 21);
    if (kind >= 8) { /* multiplications of halves */
        us_arm_clobber(to, rn(word));
        if (variant == 2)
            us_arm_clobber(to, rd(word));
    } else if (variant == 1 && kind >= 1 && kind <= 3) {
        us_arm_branch_exchange(to, rm(word), kind == 3);
        return us_bits(word, 19, 8) == 0xfff;
    } else if (kind == 7) {
        to->insn->flow = US_FLOW_TRAP;
    } else if (kind == 0 && variant % 2 == 1) { /* msr */
        to->insn->sets_flags = true;
    } else {
        us_arm_clobber(to, rd(word));
    }
    return true;
}

static bool decode_multiply_or_exclusive(struct us_arm_decoding *to, uint32_t word)
{
    if (!us_bit(word, 24)) {
        to->insn->sets_flags = us_bit(word, 20);
        us_arm_clobber(to, rn(word));
        if (us_bit(word, 23) || us_bits(word, 22, 21) == 2)
            us_arm_clobber(to, rd(word));
    } else if (rd(word) != US_ARM_PC) { /* a store-release has no result */
        us_arm_clobber(to, rd(word));
        if (us_bits(word, 23, 20) == 0xb) /* ldrexd */
            us_arm_clobber(to, rd(word) | 1);
    }
    return to->insn->flow == US_FLOW_NEXT;
}

static struct us_arm_transfer transfer_of(uint32_t word, uint32_t offset, unsigned size)
{
    return (struct us_arm_transfer){.reg = rd(word),
                                    .second = US_REG_NONE,
                                    .base = rn(word),
                                    .size = size,
                                    .offset = us_bit(word, 23) ? offset : -(int64_t)offset,
                                    .load = us_bit(word, 20),
                                    .before = us_bit(word, 24),
                                    .write_back = us_bit(word, 21) || !us_bit(word, 24)};
}

static void transfer_by_register(struct us_arm_decoding *to, struct us_arm_transfer transfer)
{
    if (transfer.load)
        us_arm_clobber(to, transfer.reg);
    if (transfer.load && transfer.second != US_REG_NONE)
        us_arm_clobber(to, transfer.second);
    if (transfer.write_back)
        us_arm_clobber(to, transfer.base);
}

/* Halves, signed bytes and pairs. */
static bool decode_extra_transfer(struct us_arm_decoding *to, uint32_t word)
{
    struct us_arm_transfer transfer = transfer_of(word, us_bits(word, 11, 8) << 4 | rm(word), 2);
    if (!us_bit(word, 20) && us_bit(word, 6)) {
        transfer.size = 4;
        transfer.second = transfer.reg | 1;
        transfer.load = !us_bit(word, 5);
    }
    if (us_bit(word, 22))
        us_arm_transfer(to, transfer);
    else
        transfer_by_register(to, transfer);
    return to->insn->flow == US_FLOW_NEXT;
}

static bool decode_data_processing(struct us_arm_decoding *to, uint32_t word)
{
    if (us_bits(word, 7, 4) == 9)
        return decode_multiply_or_exclusive(to, word);
    if (us_bit(word, 7) && us_bit(word, 4))
        return decode_extra_transfer(to, word);
    if (is_comparison(us_bits(word, 24, 21)) && !us_bit(word, 20))
        return decode_miscellaneous(to, word);
    return decode_with_register(to, word);
}

static bool decode_media(struct us_arm_decoding *to, uint32_t word)
{
    unsigned group = us_bits(word, 24, 20);
    if (group == 0x1f && us_bits(word, 7, 4) == 0xf) { /* udf */
        to->insn->flow = US_FLOW_TRAP;
        return true;
    }
    bool multiplies = group >= 0x10 && group <= 0x18;
    us_arm_clobber(to, multiplies ? rn(word) : rd(word));
    if (group == 0x14)
        us_arm_clobber(to, rd(word));
    return to->insn->flow == US_FLOW_NEXT;
}

static bool decode_indexed_transfer(struct us_arm_decoding *to, uint32_t word)
{
    if ((word & 0x01f00060) == 0x01900000)
        us_arm_load_indexed(to, rd(word), rn(word), rm(word), us_bits(word, 11, 7));
    else
        transfer_by_register(to, transfer_of(word, 0, 4));
    return true;
}

static bool decode_unconditional(struct us_arm_decoding *to, uint32_t word)
{
    unsigned group = us_bits(word, 27, 24);
    if (group == 0xa || group == 0xb) {
        us_arm_branch(to, US_FLOW_CALL, us_bits(word, 23, 0) << 2 | us_bit(word, 24) * 2U, 26);
        to->insn->switches_isa = true;
        return true;
    }
    if (group == 4 && !us_bit(word, 20)) {
        us_arm_vector_transfer(to, word);
        return to->insn->flow == US_FLOW_NEXT;
    }
    if (group >= 4 && group <= 7) /* preloads and barriers */
        return rd(word) == US_ARM_PC;
    return group == 2 || group == 3 || (group >= 0xc && group <= 0xe); /* vector arithmetic */
}

bool us_arm_decode_word(struct us_arm_decoding *to, uint32_t word)
{
    to->insn->condition = us_arm_condition(word >> 28);
    if (word >> 28 == 0xf)
        return decode_unconditional(to, word);
    switch (us_bits(word, 27, 25)) {
    case 0:
        return decode_data_processing(to, word);
    case 1:
        return decode_with_constant(to, word);
    case 2:
        us_arm_transfer(to, transfer_of(word, us_bits(word, 11, 0), us_bit(word, 22) ? 1 : 4));
        return true;
    case 3:
        return us_bit(word, 4) ? decode_media(to, word) : decode_indexed_transfer(to, word);
    case 4:
        return us_arm_transfer_many(to, word);
    case 5:
        us_arm_branch(to, us_bit(word, 24) ? US_FLOW_CALL : US_FLOW_JUMP, us_bits(word, 23, 0) << 2,
                      26);
        return true;
    default:
        if (us_bits(word, 27, 24) != 0xf)
            return us_arm_coprocessor(to, word);
        us_arm_system_call(to);
        return true;
    }
}
