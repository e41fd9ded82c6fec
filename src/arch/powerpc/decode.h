/* Shared by the two halves of the Power ISA decoder. */
#ifndef US_ARCH_POWERPC_DECODE_H
#define US_ARCH_POWERPC_DECODE_H

#include "arch/insn.h"

enum { PPC_SP = 1, PPC_LR = 32, PPC_CTR };

enum ppc_opcode {
    PPC_PREFIX = 1,
    PPC_ADDI = 14,
    PPC_BC = 16,
    PPC_SC,
    PPC_B,
    PPC_XL_FORM,
    PPC_X_FORM = 31,
    PPC_LWZ,
    PPC_LMW = 46,
    PPC_STMW,
    PPC_STFD = 54,
    PPC_STFDU,
    PPC_LD = 58,
    PPC_STD = 62,
};

/* RT, also called RS where it is the source. */
static inline unsigned ppc_rt(uint32_t word)
{
    return us_bits(word, 25, 21);
}

static inline unsigned ppc_ra(uint32_t word)
{
    return us_bits(word, 20, 16);
}

static inline unsigned ppc_rb(uint32_t word)
{
    return us_bits(word, 15, 11);
}

/* RA in an address, where r0 means zero. */
static inline unsigned ppc_base(uint32_t word)
{
    return ppc_ra(word) ? ppc_ra(word) : US_REG_NONE;
}

/* Any instruction of four bytes that is no branch or system call. */
bool us_powerpc_decode_data(const struct us_arch *arch, uint32_t word, struct us_insn *insn);

bool us_powerpc_decode_prefixed(uint32_t prefix, uint32_t word, uint64_t address,
                                struct us_insn *insn);

#endif
