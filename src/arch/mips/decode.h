/* What the two halves of the MIPS decoder share. */
#ifndef US_ARCH_MIPS_DECODE_H
#define US_ARCH_MIPS_DECODE_H

#include "arch/insn.h"

static inline unsigned us_mips_slot(unsigned reg)
{
    return reg == 0 ? US_REG_NONE : reg;
}

/* Adds the effects of an instruction that is no branch or jump; false for any other word. It leaves
 * US_REG_TEMP alone, where a jump keeps its target while its delay slot runs. */
bool us_mips_decode_data(const struct us_arch *arch, uint32_t word, struct us_insn *insn);

#endif
