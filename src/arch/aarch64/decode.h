/* Shared by the two halves of the A64 decoder. */
#ifndef US_ARCH_AARCH64_DECODE_H
#define US_ARCH_AARCH64_DECODE_H

#include "arch/insn.h"

enum { A64_X16 = 16, A64_X17 = 17, A64_LR = 30, A64_SP = 31 };

/* The register field at bit `low`, where 31 is the stack pointer. */
static inline unsigned a64_reg_or_sp(uint32_t word, unsigned low)
{
    return word >> low & 31;
}

/* The register field at bit `low`, where 31 is the zero register. */
static inline unsigned a64_reg(uint32_t word, unsigned low)
{
    return a64_reg_or_sp(word, low) == A64_SP ? US_REG_NONE : a64_reg_or_sp(word, low);
}

static inline bool a64_bit(uint32_t word, unsigned bit)
{
    return word >> bit & 1;
}

static inline int64_t a64_signed(uint32_t word, unsigned high, unsigned low)
{
    return us_sign_extend(us_bits(word, high, low), high - low + 1);
}

/* The instruction so many ahead; zero, which is undefined, outside the code. Instructions are
 * little-endian whatever data is. */
static inline uint32_t a64_word(const struct us_code *code, int ahead)
{
    struct us_cursor cursor = us_cursor_over(code->bytes, false);
    us_cursor_seek(&cursor, code->offset + (uint64_t)ahead * 4);
    return us_read_u32(&cursor);
}

/* GCC's table jump is `ldrb w1, [table, index]; adr x2, base; add x1, x2, w1, sxtb #2; br x1`. No
 * effect extends a register, so the load is described as doing that. This finds the addition. */
static inline bool a64_ends_table_jump(const struct us_code *code, int ahead)
{
    uint32_t add = a64_word(code, ahead);
    return (add & 0xffe09c00) == 0x8b208800 &&
           a64_word(code, ahead + 1) == (0xd61f0000 | a64_reg_or_sp(add, 0) << 5);
}

/* The group of loads and stores. */
bool us_aarch64_decode_memory(const struct us_code *code, uint32_t word, struct us_insn *insn);

#endif
