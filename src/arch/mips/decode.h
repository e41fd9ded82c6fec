/* What the parts of the MIPS decoder share. */
#ifndef US_ARCH_MIPS_DECODE_H
#define US_ARCH_MIPS_DECODE_H

#include "arch/insn.h"

/* Bits of `extensions`. */
enum { US_MIPS_RELEASE_6 = 1, US_MIPS_OCTEON = 2, US_MIPS_MICROMIPS = 4 };

static inline unsigned us_mips_slot(unsigned reg)
{
    return reg == 0 ? US_REG_NONE : reg;
}

void us_mips_shift_left(struct us_insn *insn, unsigned reg, unsigned source, unsigned amount);

/* Adds the effects of an instruction that is no branch or jump; false for any other word. It leaves
 * US_REG_TEMP alone, where a jump keeps its target while its delay slot runs. */
bool us_mips_decode_data(const struct us_code *code, uint32_t word, struct us_insn *insn);

/* As in us_decoder, for compact code. */
bool us_mips16_decode(const struct us_code *code, struct us_insn *insn);
bool us_mips16_follows_call(const struct us_code *code);
bool us_mips16_starts_instruction(const struct us_code *code);
bool us_mips16_is_data(const struct us_code *code);

#endif
