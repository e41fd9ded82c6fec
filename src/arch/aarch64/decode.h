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

/* The group of loads and stores. */
bool us_aarch64_decode_memory(uint32_t word, uint64_t address, struct us_insn *insn);

#endif
