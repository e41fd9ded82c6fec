/* What A64 instructions do to the general registers and the PC. */
#include "arch/aarch64/decode.h"

enum { RD = 0, RN = 5, RM = 16, WIDE_BIT = 31, FLAGS_BIT = 29 };

static uint64_t width_mask(uint32_t word)
{
    return a64_bit(word, WIDE_BIT) ? UINT64_MAX : UINT32_MAX;
}

/* Forms that set the flags cannot write SP. */
static unsigned arithmetic_destination(uint32_t word)
{
    return a64_bit(word, FLAGS_BIT) ? a64_reg(word, RD) : a64_reg_or_sp(word, RD);
}

/* A rotated run of ones, repeated. Zero for a reserved encoding. */
static uint64_t logical_immediate(uint32_t word)
{
    unsigned pattern = us_bits(word, 22, 22) << 6 | (~us_bits(word, 15, 10) & 63);
    if (pattern < 2)
        return 0;
    unsigned width = 1U << (31 - __builtin_clz(pattern));
    unsigned ones = (us_bits(word, 15, 10) & (width - 1)) + 1;
    unsigned rotation = us_bits(word, 21, 16) & (width - 1);
    if (ones == width)
        return 0;
    uint64_t value = (UINT64_C(1) << ones) - 1;
    for (; width < 64; width *= 2)
        value |= value << width;
    return (value >> rotation | value << (-rotation & 63)) & width_mask(word);
}

static bool decode_logical_immediate(uint32_t word, struct us_insn *insn)
{
    unsigned operation = us_bits(word, 30, 29), source = a64_reg(word, RN);
    unsigned reg = operation == 3 ? a64_reg(word, RD) : a64_reg_or_sp(word, RD);
    uint64_t value = logical_immediate(word);
    if (operation == 0 || operation == 3)
        us_emit(insn, US_OP_AND, reg, source, 0, (int64_t)value);
    else if (source == US_REG_NONE)
        us_emit_constant(insn, reg, value);
    else
        us_emit_clobber(insn, reg);
    return value != 0;
}

static bool decode_move_wide(uint32_t word, struct us_insn *insn)
{
    unsigned operation = us_bits(word, 30, 29), shift = us_bits(word, 22, 21) * 16;
    unsigned reg = a64_reg(word, RD);
    uint64_t value = (uint64_t)us_bits(word, 20, 5) << shift;
    if (operation == 3) { /* movk */
        uint64_t kept = ~(UINT64_C(0xffff) << shift) & width_mask(word);
        us_emit(insn, US_OP_AND, reg, reg, 0, (int64_t)kept);
        us_emit(insn, US_OP_OR, reg, reg, 0, (int64_t)value);
    } else {
        us_emit_constant(insn, reg, (operation == 0 ? ~value : value) & width_mask(word));
    }
    return operation != 1;
}

static bool decode_immediate(uint32_t word, uint64_t address, struct us_insn *insn)
{
    switch (us_bits(word, 25, 23)) {
    case 0:
    case 1: { /* adr, adrp */
        uint64_t distance = (uint64_t)(a64_signed(word, 23, 5) * 4 + us_bits(word, 30, 29));
        us_emit_constant(insn, a64_reg(word, RD),
                         a64_bit(word, 31) ? ((address >> 12) + distance) << 12
                                           : address + distance);
        return true;
    }
    case 2: { /* add, sub */
        int64_t value = us_bits(word, 21, 10) << (a64_bit(word, 22) ? 12 : 0);
        if ((word & 0x6000001f) == 0x6000001f) /* cmp */
            us_emit_limit(insn, US_REG_NONE, value + 1);
        else if (a64_bit(word, WIDE_BIT))
            us_emit_add(insn, arithmetic_destination(word), a64_reg_or_sp(word, RN),
                        a64_bit(word, 30) ? -value : value);
        else
            us_emit_clobber(insn, arithmetic_destination(word));
        return true;
    }
    case 3: /* addg, subg; minimum and maximum */
        us_emit_clobber(insn, a64_bit(word, 22) ? a64_reg(word, RD) : a64_reg_or_sp(word, RD));
        return true;
    case 4:
        return decode_logical_immediate(word, insn);
    case 5:
        return decode_move_wide(word, insn);
    default:
        if ((word & 0xffc0001f) == 0xf380001f) /* autiasppc, autibsppc */
            us_emit(insn, US_OP_SIGN, A64_LR, US_REG_NONE, 0, 0);
        us_emit_clobber(insn, a64_reg(word, RD));
        return true;
    }
}

static enum us_op add_or_subtract(uint32_t word)
{
    return a64_bit(word, 30) ? US_OP_SUB_REG : US_OP_ADD_REG;
}

static bool decode_extended_arithmetic(const struct us_code *code, uint32_t word,
                                       struct us_insn *insn)
{
    unsigned reg = arithmetic_destination(word), shift = us_bits(word, 12, 10);
    bool whole = a64_bit(word, WIDE_BIT) && us_bits(word, 14, 13) == 3;
    if (whole || a64_ends_table_jump(code, 0))
        us_emit(insn, add_or_subtract(word), reg, a64_reg_or_sp(word, RN), a64_reg(word, RM),
                shift);
    else
        us_emit_clobber(insn, reg);
    return shift <= 4;
}

static bool decode_register(const struct us_code *code, uint32_t word, struct us_insn *insn)
{
    unsigned reg = a64_reg(word, RD);
    if ((word & 0x1fe00000) == 0x0b200000)
        return decode_extended_arithmetic(code, word, insn);
    if ((word & 0x9fe00000) == 0x8b000000) /* add and sub, shifted left */
        us_emit(insn, add_or_subtract(word), reg, a64_reg(word, RN), a64_reg(word, RM),
                us_bits(word, 15, 10));
    else if ((word & 0xffe0ffe0) == 0xaa0003e0) /* mov */
        us_emit_add(insn, reg, a64_reg(word, RM), 0);
    else if ((word & 0xffe0ffe0) == 0x2a0003e0)
        us_emit(insn, US_OP_AND, reg, a64_reg(word, RM), 0, UINT32_MAX);
    else if ((word & 0xffff0000) == 0xdac10000) /* pac, aut, xpac */
        us_emit(insn, US_OP_SIGN, reg, US_REG_NONE, 0, 0);
    else if ((word & 0xffe0fc00) == 0x9ac01000) /* irg */
        us_emit_clobber(insn, a64_reg_or_sp(word, RD));
    else if ((word & 0x1fe00000) != 0x1a400000) /* ccmp has flags where others have a register */
        us_emit_clobber(insn, reg);
    return true;
}

static bool decode_floating_point(uint32_t word, struct us_insn *insn)
{
    unsigned operation = us_bits(word, 18, 16);
    bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
    bool to_general = operation != 2 && operation != 3 && operation != 7;
    bool extracts = (word & 0xbfe0ec00) == 0x0e002c00; /* smov, umov */
    if ((converts && to_general) || extracts)
        us_emit_clobber(insn, a64_reg(word, RD));
    return true;
}

/* The vector length is not a constant, so a frame that depends on it is found only through x29. */
static bool decode_scalable(uint32_t word, struct us_insn *insn)
{
    if ((word & 0xffa0f000) == 0x04205000) /* addvl, addpl */
        us_emit_clobber(insn, a64_reg_or_sp(word, RD));
    else if ((word & 0xffa0f000) == 0x04a05000 || /* rdvl */
             (word & 0xff20e000) == 0x0420e000 || /* cnt, inc and dec by elements */
             (word & 0xff2ee000) == 0x0520a000 || /* last, clast */
             (word & 0xff38c000) == 0x25208000 || /* cntp */
             (word & 0xff38f800) == 0x25288800)   /* incp, decp */
        us_emit_clobber(insn, a64_reg(word, RD));
    return true;
}

static void decode_hint(unsigned number, struct us_insn *insn)
{
    enum { NOP = 0, XPACLRI = 7, PACIA1716 = 8, AUTIB1716 = 14, PACIAZ = 24, AUTIBSP = 31 };
    enum { CHKFEAT = 40 };
    insn->padding = number == NOP;
    if (number == XPACLRI || (number >= PACIAZ && number <= AUTIBSP))
        us_emit(insn, US_OP_SIGN, A64_LR, US_REG_NONE, 0, 0);
    else if (number >= PACIA1716 && number <= AUTIB1716)
        us_emit(insn, US_OP_SIGN, A64_X17, US_REG_NONE, 0, 0);
    else if (number == CHKFEAT)
        us_emit_clobber(insn, A64_X16);
}

static bool decode_system(uint32_t word, struct us_insn *insn)
{
    if ((word & 0xffe0001f) == 0xd4000001) { /* svc */
        insn->flow = US_FLOW_SYSCALL;
        us_emit_clobber(insn, 0);
    } else if ((word & 0xffe0001f) == 0xd4200000 || (word & 0xffe0001f) == 0xd4400000) {
        insn->flow = US_FLOW_TRAP; /* brk, hlt */
    } else if ((word & 0xfffff01f) == 0xd503201f) {
        decode_hint(us_bits(word, 11, 5), insn);
    } else if ((word & 0xffe00000) == 0xd5200000) { /* mrs, sysl */
        us_emit_clobber(insn, a64_reg(word, RD));
    } else {
        return (word & 0xffe00000) == 0xd5000000;
    }
    return true;
}

/* The head of a PLT pushes x16 and x30, finds the resolver in three steps, and jumps to it. */
static bool enters_lazy_resolver(const struct us_code *code, uint32_t word)
{
    return word == 0xd61f0220 && a64_word(code, -4) == 0xa9bf7bf0;
}

static bool decode_branch_to_register(const struct us_code *code, uint32_t word,
                                      struct us_insn *insn)
{
    unsigned operation = us_bits(word, 24, 21), reg = a64_reg(word, RN);
    if (us_bits(word, 20, 12) != 0x1f0 || (operation > 2 && (operation & ~1U) != 8))
        return false;
    if (operation == 2 && a64_bit(word, 11)) { /* retaa, retab, and their forms with sppcr */
        reg = A64_LR;
        us_emit(insn, US_OP_SIGN, reg, US_REG_NONE, 0, 0);
    }
    if (enters_lazy_resolver(code, word)) { /* it pops both, and goes on as a tail call would */
        us_emit_load(insn, A64_LR, A64_SP, 8, 8);
        us_emit_add(insn, A64_SP, A64_SP, 16);
    }
    us_emit_flow_to_reg(insn,
                        operation == 2  ? US_FLOW_RETURN
                        : operation & 1 ? US_FLOW_CALL
                                        : US_FLOW_JUMP,
                        reg);
    return reg != US_REG_NONE;
}

static bool decode_branch(const struct us_code *code, uint32_t word, struct us_insn *insn)
{
    enum { CONDITION_ALWAYS = 14 };
    int64_t distance;
    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        distance = a64_signed(word, 25, 0);
    } else if ((word & 0x7c000000) == 0x34000000) { /* cbz, tbz */
        distance = a64_signed(word, a64_bit(word, 25) ? 18 : 23, 5);
        insn->condition = US_IF_UNKNOWN;
    } else if ((word & 0x7e000000) == 0x74000000) { /* compare and branch */
        distance = a64_signed(word, 13, 5);
        insn->condition = US_IF_UNKNOWN;
    } else if ((word & 0xffc0001f) == 0x5500001f) { /* retaasppc, retabsppc */
        us_emit(insn, US_OP_SIGN, A64_LR, US_REG_NONE, 0, 0);
        us_emit_flow_to_reg(insn, US_FLOW_RETURN, A64_LR);
        return true;
    } else if (word >> 24 == 0x54) {
        distance = a64_signed(word, 23, 5);
        insn->condition = us_bits(word, 3, 0) < CONDITION_ALWAYS ? US_IF_UNKNOWN : US_ALWAYS;
    } else {
        return word >> 25 == 0x6b ? decode_branch_to_register(code, word, insn)
                                  : decode_system(word, insn);
    }
    us_emit_flow(insn, word >> 26 == 0x25 ? US_FLOW_CALL : US_FLOW_JUMP,
                 code->address + (uint64_t)(distance * 4));
    return true;
}

static bool decode(const struct us_code *code, struct us_insn *insn)
{
    uint32_t word = a64_word(code, 0);
    insn->length = 4;
    insn->sets_flags = (word & 0x3f000000) == 0x31000000 || (word & 0x3f000000) == 0x2b000000 ||
                       (word & 0x7f800000) == 0x72000000; /* cmp and tst, which end a range check */
    switch (us_bits(word, 28, 25)) {
    case 0: /* udf; SME, of which movt alone writes a general register */
        if ((word & 0xffff8fe0) == 0xc04c03e0)
            us_emit_clobber(insn, a64_reg(word, RD));
        return a64_bit(word, 31);
    case 1:
    case 3:
        return false;
    case 2:
        return decode_scalable(word, insn);
    case 8:
    case 9:
        return decode_immediate(word, code->address, insn);
    case 10:
    case 11:
        return decode_branch(code, word, insn);
    case 5:
    case 13:
        return decode_register(code, word, insn);
    case 7:
    case 15:
        return decode_floating_point(word, insn);
    default:
        return us_aarch64_decode_memory(code, word, insn);
    }
}

static bool follows_call(const struct us_code *code)
{
    uint32_t word = a64_word(code, -1);
    return code->address % 4 == 0 && (word >> 26 == 0x25 || (word & 0xfefff000) == 0xd63f0000);
}

const struct us_decoder us_aarch64_decoder = {
    .alignment = 4, .stack_alignment = 16, .decode = decode, .follows_call = follows_call};
