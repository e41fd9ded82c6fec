/* A64 loads and stores. */
#include "arch/aarch64/decode.h"

enum { RT = 0, RN = 5, RT2 = 10, RS = 16, VECTOR_BIT = 26, LOAD_BIT = 22 };

static bool decode_exclusive(uint32_t word, struct us_insn *insn)
{
    bool ordered = a64_bit(word, 23), pair = a64_bit(word, 21);
    if (pair && (ordered || !a64_bit(word, 31))) { /* cas, casp */
        us_emit_clobber(insn, a64_reg(word, RS));
        if (!ordered)
            us_emit_clobber(insn, a64_reg(word | 1U << RS, RS));
    } else if (a64_bit(word, LOAD_BIT)) {
        us_emit_clobber(insn, a64_reg(word, RT));
        if (pair)
            us_emit_clobber(insn, a64_reg(word, RT2));
    } else if (!ordered) {
        us_emit_clobber(insn, a64_reg(word, RS));
    }
    return !a64_bit(word, 24);
}

static bool decode_vector_structures(uint32_t word, struct us_insn *insn)
{
    if (a64_bit(word, 23))
        us_emit_clobber(insn, a64_reg_or_sp(word, RN));
    return !a64_bit(word, 31);
}

static bool decode_literal(uint32_t word, uint64_t address, struct us_insn *insn)
{
    unsigned kind = us_bits(word, 31, 30);
    if (!a64_bit(word, VECTOR_BIT) && kind != 3)
        us_emit(insn, kind == 2 ? US_OP_LOAD_SIGNED : US_OP_LOAD, a64_reg(word, RT), US_REG_NONE,
                kind == 1 ? 8 : 4, (int64_t)(address + (uint64_t)(a64_signed(word, 23, 5) * 4)));
    return true;
}

/* Memory tags, unscaled ordered accesses, memcpy and memset, and whatever joins them. */
static bool decode_extensions(uint32_t word, struct us_insn *insn)
{
    unsigned base = a64_reg_or_sp(word, RN), mode = us_bits(word, 11, 10);
    if (word >> 24 == 0xd9 && a64_bit(word, 21) && mode != 0) {
        if (mode != 2)
            us_emit_add(insn, base, base, a64_signed(word, 20, 12) * 16);
        return true;
    }
    if (mode != 0 || us_bits(word, 23, 22) != 0)
        us_emit_clobber(insn, a64_reg(word, RT));
    if (mode != 0) {
        us_emit_clobber(insn, base);
        us_emit_clobber(insn, a64_reg(word, RS));
    }
    return true;
}

static bool decode_pair(uint32_t word, struct us_insn *insn)
{
    unsigned kind = us_bits(word, 31, 30), mode = us_bits(word, 24, 23);
    unsigned base = a64_reg_or_sp(word, RN), first = a64_reg(word, RT), second = a64_reg(word, RT2);
    bool vector = a64_bit(word, VECTOR_BIT), load = a64_bit(word, LOAD_BIT);
    bool tagged = !vector && !load && kind == 1;
    unsigned size = vector ? 4U << kind : kind == 2 || tagged ? 8 : 4;
    int64_t distance = a64_signed(word, 21, 15) * (tagged ? 16 : size);
    int64_t offset = mode == 1 ? 0 : distance;
    if (!vector) {
        enum us_op op = !load ? US_OP_STORE : kind == 1 ? US_OP_LOAD_SIGNED : US_OP_LOAD;
        bool base_last = load && first == base;
        if (!base_last)
            us_emit(insn, op, first, base, size, offset);
        us_emit(insn, op, second, base, size, offset + size);
        if (base_last)
            us_emit(insn, op, first, base, size, offset);
    }
    if (mode & 1)
        us_emit_add(insn, base, base, distance);
    return kind != 3;
}

static void emit_transfer(uint32_t word, struct us_insn *insn, unsigned base, int64_t offset)
{
    unsigned size = 1U << us_bits(word, 31, 30), kind = us_bits(word, 23, 22);
    unsigned reg = a64_reg(word, RT);
    if (a64_bit(word, VECTOR_BIT) || (size == 8 && kind == 2)) /* the latter is a prefetch */
        return;
    enum us_op op = kind == 0 ? US_OP_STORE : kind == 1 ? US_OP_LOAD : US_OP_LOAD_SIGNED;
    us_emit(insn, op, reg, base, size, offset);
    if (kind == 3)
        us_emit(insn, US_OP_AND, reg, reg, 0, UINT32_MAX);
}

static bool decode_atomic(uint32_t word, struct us_insn *insn)
{
    bool wide = (word & 0xffe08c00) == 0xf8208000 && us_bits(word, 14, 12) % 4 != 0;
    us_emit_clobber(insn, a64_reg(word, RT));
    if (wide) { /* ld64b and its stores */
        us_emit_clobber(insn, a64_reg(word, RS));
        for (unsigned reg = a64_reg(word, RT), i = 1; i < 8 && reg + i < A64_SP; i++)
            us_emit_clobber(insn, reg + i);
    }
    return !a64_bit(word, VECTOR_BIT);
}

static bool decode_indexed(const struct us_code *code, uint32_t word, struct us_insn *insn)
{
    unsigned base = a64_reg_or_sp(word, RN), scale = us_bits(word, 31, 30);
    if (scale == 0 || !a64_bit(word, 13)) /* a table of bytes, or an index of 32 bits */
        us_emit(insn, US_OP_INDEX, US_REG_TEMP, base, 0, 0);
    else
        us_emit(insn, US_OP_ADD_REG, US_REG_TEMP, base, a64_reg(word, RS),
                a64_bit(word, 12) ? scale : 0);
    if ((word & 0x04c00000) == 0x00400000 && a64_ends_table_jump(code, 2))
        us_emit(insn, US_OP_LOAD_SIGNED, a64_reg(word, RT), US_REG_TEMP, 1U << scale, 0);
    else
        emit_transfer(word, insn, US_REG_TEMP, 0);
    return a64_bit(word, 14);
}

static bool decode_single(const struct us_code *code, uint32_t word, struct us_insn *insn)
{
    unsigned base = a64_reg_or_sp(word, RN), mode = us_bits(word, 11, 10);
    if (a64_bit(word, 24)) {
        emit_transfer(word, insn, base, us_bits(word, 21, 10) << us_bits(word, 31, 30));
    } else if (!a64_bit(word, 21)) {
        int64_t distance = a64_signed(word, 20, 12);
        emit_transfer(word, insn, base, mode == 1 ? 0 : distance);
        if (mode & 1)
            us_emit_add(insn, base, base, distance);
    } else if (mode == 0) {
        return decode_atomic(word, insn);
    } else if (mode == 2) {
        return decode_indexed(code, word, insn);
    } else { /* ldraa, ldrab */
        us_emit_clobber(insn, a64_reg(word, RT));
        if (mode == 3)
            us_emit_clobber(insn, base);
    }
    return true;
}

bool us_aarch64_decode_memory(const struct us_code *code, uint32_t word, struct us_insn *insn)
{
    switch (us_bits(word, 29, 28)) {
    case 0:
        return a64_bit(word, VECTOR_BIT) ? decode_vector_structures(word, insn)
                                         : decode_exclusive(word, insn);
    case 1:
        return a64_bit(word, 24) ? decode_extensions(word, insn)
                                 : decode_literal(word, code->address, insn);
    case 2:
        return decode_pair(word, insn);
    default:
        return decode_single(code, word, insn);
    }
}
