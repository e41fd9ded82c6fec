/* Shared by the two halves of the z/Architecture decoder. */
#ifndef US_ARCH_S390_DECODE_H
#define US_ARCH_S390_DECODE_H

#include "arch/insn.h"

enum { S390_LR = 14, S390_FIRST_FLOAT = 16 };

struct s390_form {
    uint64_t bits; /* the instruction, padded on the right to six bytes */
    /* The first byte, then the rest of the opcode from wherever the format keeps it: 0xe304 for
     * lg, 0xa70b for aghi, 0x4100 for la. */
    uint16_t opcode;
    uint8_t length;
};

/* `width` bits from bit `first`, counted from the left as the manual does. */
static inline uint32_t s390_field(const struct s390_form *form, unsigned first, unsigned width)
{
    return (uint32_t)(form->bits >> (48 - first - width) & ((UINT64_C(1) << width) - 1));
}

static inline unsigned s390_reg(const struct s390_form *form, unsigned first)
{
    return s390_field(form, first, 4);
}

/* Leaves keep general registers in floating-point ones. DWARF numbers these f0, f2, f4, f6, f1...
 */
static inline unsigned s390_float_slot(unsigned number)
{
    return S390_FIRST_FLOAT + (number & 8) + (number & 1) * 4 + (number & 6) / 2;
}

/* Adds the writes of an instruction whose results are not worth describing. False when it is
 * undefined or privileged. */
bool us_s390_clobber(const struct s390_form *form, struct us_insn *insn);

#endif
