/* Thumb's 32-bit instructions. */
#include "arch/arm/decode.h"

enum operation { AND = 0, ORR = 2, ORN = 3, EOR = 4, ADD = 8, SUB = 13 };

static unsigned rn(uint32_t pair)
{
    return us_bits(pair, 19, 16);
}

static unsigned rt(uint32_t pair)
{
    return us_bits(pair, 15, 12);
}

static unsigned rd(uint32_t pair)
{
    return us_bits(pair, 11, 8);
}

static unsigned rm(uint32_t pair)
{
    return us_bits(pair, 3, 0);
}

static uint32_t twelve_bits(uint32_t pair)
{
    return us_bits(pair, 26, 26) << 11 | us_bits(pair, 14, 12) << 8 | us_bits(pair, 7, 0);
}

static uint32_t expand_constant(uint32_t bits)
{
    static const uint32_t repeats[] = {1, 0x00010001, 0x01000100, 0x01010101};
    if (bits < 0x400)
        return (bits & 0xff) * repeats[bits >> 8];
    return (0x80 | (bits & 0x7f)) << (32 - (bits >> 7));
}

/* With the PC as their destination, four of the operations only set the flags. */
static bool is_comparison(uint32_t pair)
{
    unsigned operation = us_bits(pair, 24, 21);
    return us_bit(pair, 20) && rd(pair) == US_ARM_PC &&
           (operation == AND || operation == EOR || operation == ADD || operation == SUB);
}

static void decode_with_constant(struct us_arm_decoding *to, uint32_t pair)
{
    unsigned operation = us_bits(pair, 24, 21);
    uint32_t value = expand_constant(twelve_bits(pair));
    to->insn->sets_flags = us_bit(pair, 20);
    if (is_comparison(pair)) {
        if (operation == SUB)
            us_emit_limit(to->insn, US_REG_NONE, (int64_t)value + 1);
    } else if (operation == ADD || operation == SUB) {
        us_arm_add(to, rd(pair), rn(pair), operation == ADD ? value : -(int64_t)value);
    } else if ((operation == ORR || operation == ORN) && rn(pair) == US_ARM_PC) {
        us_arm_add(to, rd(pair), US_REG_NONE, operation == ORR ? value : ~value);
    } else {
        us_arm_clobber(to, rd(pair));
    }
}

static void decode_with_plain_constant(struct us_arm_decoding *to, uint32_t pair)
{
    uint32_t value = twelve_bits(pair);
    switch (us_bits(pair, 24, 20)) {
    case 0x00:
        us_arm_add_constant(to, rd(pair), rn(pair), value);
        break;
    case 0x0a:
        us_arm_add_constant(to, rd(pair), rn(pair), -(int64_t)value);
        break;
    case 0x04:
        us_arm_add(to, rd(pair), US_REG_NONE, rn(pair) << 12 | value);
        break;
    case 0x0c:
        us_arm_move_top(to, rd(pair), rn(pair) << 12 | value);
        break;
    default:
        us_arm_clobber(to, rd(pair));
    }
}

static void decode_with_register(struct us_arm_decoding *to, uint32_t pair)
{
    unsigned operation = us_bits(pair, 24, 21);
    unsigned shift = us_bits(pair, 14, 12) << 2 | us_bits(pair, 7, 6);
    bool shifts_left = us_bits(pair, 5, 4) == 0;
    to->insn->sets_flags = us_bit(pair, 20);
    if (is_comparison(pair))
        return;
    if (shifts_left && (operation == ADD || operation == SUB))
        us_arm_add_register(to, rd(pair), rn(pair), rm(pair), shift, operation == SUB);
    else if (shifts_left && shift == 0 && operation == ORR && rn(pair) == US_ARM_PC)
        us_arm_add(to, rd(pair), rm(pair), 0);
    else
        us_arm_clobber(to, rd(pair));
}

static bool decode_table_branch(struct us_arm_decoding *to, uint32_t pair)
{
    struct us_insn *insn = to->insn;
    us_arm_add(to, US_ARM_PC, rn(pair), 0);
    us_emit(insn, US_OP_INDEX, US_REG_TEMP, US_REG_TEMP, 0, 0);
    us_emit_load(insn, US_REG_TEMP, US_REG_TEMP, 0, us_bit(pair, 4) ? 2 : 1);
    us_emit(insn, US_OP_ADD_REG, US_REG_TEMP, US_REG_NONE, US_REG_TEMP, 1);
    us_emit_add(insn, US_REG_TEMP, US_REG_TEMP, (uint32_t)to->pc | 1);
    insn->flow = US_FLOW_JUMP;
    return us_bits(pair, 15, 8) == 0xf0;
}

static void decode_exclusive(struct us_arm_decoding *to, uint32_t pair)
{
    bool is_word = !us_bit(pair, 23);
    if (us_bit(pair, 20)) {
        us_arm_clobber(to, rt(pair));
        if (!is_word && us_bits(pair, 6, 4) == 7)
            us_arm_clobber(to, rd(pair));
    } else if (is_word || us_bit(pair, 6)) { /* a store-release has no result */
        us_arm_clobber(to, is_word ? rd(pair) : rm(pair));
    }
}

static void decode_pair_transfer(struct us_arm_decoding *to, uint32_t pair)
{
    int64_t offset = (us_bit(pair, 23) ? 4 : -4) * (int64_t)us_bits(pair, 7, 0);
    us_arm_transfer(to, (struct us_arm_transfer){.reg = rt(pair),
                                                 .second = rd(pair),
                                                 .base = rn(pair),
                                                 .size = 4,
                                                 .offset = offset,
                                                 .load = us_bit(pair, 20),
                                                 .before = us_bit(pair, 24),
                                                 .write_back = us_bit(pair, 21)});
}

static bool decode_single_transfer(struct us_arm_decoding *to, uint32_t pair)
{
    struct us_arm_transfer transfer = {.reg = rt(pair),
                                       .second = US_REG_NONE,
                                       .base = rn(pair),
                                       .size = 1U << us_bits(pair, 22, 21),
                                       .offset = us_bits(pair, 11, 0),
                                       .load = us_bit(pair, 20),
                                       .before = true};
    if (transfer.size == 8 || (transfer.size == 4 && us_bit(pair, 24)))
        return false;
    if (transfer.base == US_ARM_PC) {
        transfer.offset *= us_bit(pair, 23) ? 1 : -1;
    } else if (!us_bit(pair, 23) && us_bit(pair, 11)) {
        transfer.offset = (us_bit(pair, 9) ? 1 : -1) * (int64_t)us_bits(pair, 7, 0);
        transfer.before = us_bit(pair, 10);
        transfer.write_back = us_bit(pair, 8);
    } else if (!us_bit(pair, 23)) {
        if (transfer.load && transfer.size == 4)
            us_arm_load_indexed(to, rt(pair), rn(pair), rm(pair), us_bits(pair, 5, 4));
        else if (transfer.load && rt(pair) != US_ARM_PC)
            us_arm_clobber(to, rt(pair));
        return us_bits(pair, 11, 6) == 0;
    }
    us_arm_transfer(to, transfer);
    return transfer.load || transfer.base != US_ARM_PC;
}

static bool decode_control(struct us_arm_decoding *to, uint32_t pair)
{
    unsigned operation = us_bits(pair, 26, 20);
    to->insn->padding = pair == 0xf3af8000;
    to->insn->sets_flags = operation == 0x38; /* msr */
    if (operation == 0x3e)                    /* mrs */
        us_arm_clobber(to, rd(pair));
    if (operation == 0x7f)
        to->insn->flow = US_FLOW_TRAP;
    /* Hints and barriers; the rest is privileged. */
    return operation == 0x38 || operation == 0x3a || operation == 0x3b || operation == 0x3e ||
           operation == 0x7f;
}

static bool decode_branch(struct us_arm_decoding *to, uint32_t pair)
{
    uint32_t sign = us_bits(pair, 26, 26);
    uint32_t first = us_bits(pair, 13, 13);
    uint32_t second = us_bits(pair, 11, 11);
    uint32_t low = us_bits(pair, 10, 0) << 1;
    bool links = us_bit(pair, 14);
    if (!links && !us_bit(pair, 12)) {
        unsigned condition = us_bits(pair, 25, 22);
        if (condition >= US_ARM_ALWAYS)
            return decode_control(to, pair);
        us_arm_branch(to, US_FLOW_JUMP,
                      sign << 20 | second << 19 | first << 18 | us_bits(pair, 21, 16) << 12 | low,
                      21);
        to->insn->condition = us_arm_condition(condition);
        return true;
    }
    us_arm_branch(to, links ? US_FLOW_CALL : US_FLOW_JUMP,
                  sign << 24 | (first ^ sign ^ 1) << 23 | (second ^ sign ^ 1) << 22 |
                      us_bits(pair, 25, 16) << 12 | low,
                  25);
    if (us_bit(pair, 12))
        return true;
    to->insn->switches_isa = true;
    to->insn->target &= ~UINT64_C(3);
    return !us_bit(pair, 0);
}

/* Whatever cannot write the PC. */
static bool decode_straight(struct us_arm_decoding *to, uint32_t pair)
{
    unsigned group = us_bits(pair, 28, 24);
    if (group == 0x08 && !us_bit(pair, 21)) {
        decode_exclusive(to, pair);
    } else if (group <= 0x09) {
        decode_pair_transfer(to, pair);
    } else if (group <= 0x0b) {
        decode_with_register(to, pair);
        return !us_bit(pair, 15);
    } else if (group <= 0x0e) {
        return us_arm_coprocessor(to, pair);
    } else if (group >= 0x10 && group <= 0x17) {
        if (us_bit(pair, 25))
            decode_with_plain_constant(to, pair);
        else
            decode_with_constant(to, pair);
    } else if (group == 0x19) {
        us_arm_vector_transfer(to, pair);
    } else if (group == 0x1a) {
        to->insn->sets_flags = !us_bit(pair, 23) && us_bit(pair, 20);
        us_arm_clobber(to, rd(pair));
        return rt(pair) == 0xf;
    } else if (group == 0x1b) {
        us_arm_clobber(to, rd(pair));
        if (us_bit(pair, 23) && us_bits(pair, 7, 4) != 0xf) /* long, and no division */
            us_arm_clobber(to, rt(pair));
    }
    return true; /* the rest is vector arithmetic */
}

bool us_arm_decode_pair(struct us_arm_decoding *to, uint32_t pair)
{
    unsigned group = us_bits(pair, 28, 24);
    if (group <= 0x09 && !us_bit(pair, 22))
        return us_bit(pair, 24) != us_bit(pair, 23) && !us_bit(pair, US_ARM_SP) &&
               us_arm_transfer_many(to, pair);
    if ((pair & 0xfff000e0) == 0xe8d00000)
        return decode_table_branch(to, pair);
    if (group >= 0x10 && group <= 0x17 && us_bit(pair, 15))
        return decode_branch(to, pair);
    if (group == 0x18 || (group == 0x19 && us_bit(pair, 20)))
        return decode_single_transfer(to, pair);
    return decode_straight(to, pair) && to->insn->flow == US_FLOW_NEXT;
}
