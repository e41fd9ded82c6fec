/* An x86 instruction taken apart into its fields, before they are given a meaning. */
#ifndef US_ARCH_X86_DECODE_FORM_H
#define US_ARCH_X86_DECODE_FORM_H

#include "arch/insn.h"

/* Registers as instructions number them, which on x86-64 is not as DWARF does. */
enum { X86_AX, X86_CX, X86_DX, X86_BX, X86_SP, X86_BP, X86_SI, X86_DI, X86_R11 = 11 };

enum x86_map {
    X86_MAP_PLAIN,
    X86_MAP_0F,
    X86_MAP_0F38,
    X86_MAP_0F3A,
    X86_MAP_APX,  /* older instructions in EVEX form */
    X86_MAP_HALF, /* AVX512-FP16 */
    X86_MAP_HALF2,
    X86_MAP_XOP8 = 8,
    X86_MAP_XOP9,
    X86_MAP_XOP10,
};

struct x86_form {
    uint8_t word; /* 4 or 8: the mode */
    uint8_t length;
    uint8_t map; /* enum x86_map */
    uint8_t opcode;
    uint8_t rex;    /* zero without the prefix; REX2, VEX and EVEX supply its bits too */
    uint8_t upper;  /* APX's further bit of each register number, placed as in `rex` */
    uint8_t repeat; /* 0xf2, 0xf3 or zero */
    uint8_t size;   /* of the operands, unless the opcode says bytes */
    bool vector;    /* VEX, EVEX or XOP */
    bool rex2;
    bool new_destination, no_flags; /* in X86_MAP_APX; the first sends the result to `vvvv` */
    bool narrow_operand, narrow_address, thread_segment;

    uint8_t group;         /* the three bits of ModRM that extend the opcode */
    uint8_t reg, rm, vvvv; /* without ModRM, `rm` is the register in the opcode */
    bool memory;           /* the operand is base + (index << scale) + displacement, not `rm` */
    uint8_t base, index, scale; /* US_REG_NONE for a register that is left out */
    int64_t displacement;       /* absolute where the encoding is relative to the PC */
    int64_t immediate;
};

/* False for bytes that are cut short or undefined. */
bool us_x86_parse(const struct us_code *code, struct x86_form *form);

/* Adds the writes of an instruction whose results are not worth describing. */
void us_x86_clobber(const struct x86_form *form, struct us_insn *insn);

/* APX's r16 to r31 keep their numbers. No sample has them, and no call preserves them. */
static inline unsigned x86_slot(const struct x86_form *form, unsigned reg)
{
    static const uint8_t dwarf_64[8] = {0, 2, 1, 3, 7, 6, 4, 5};
    return form->word == 8 && reg < 8 ? dwarf_64[reg] : reg;
}

/* Whether the memory operand is a flat address of the full width. */
static inline bool x86_is_flat(const struct x86_form *form)
{
    return !form->narrow_address && !form->thread_segment;
}

/* Stores a register slot, or US_REG_NONE, to the memory operand if that can be a stack slot. */
static inline void x86_emit_store(const struct x86_form *form, struct us_insn *insn, unsigned slot,
                                  unsigned size)
{
    if (x86_is_flat(form) && form->base != US_REG_NONE && form->index == US_REG_NONE)
        us_emit_store(insn, slot, x86_slot(form, form->base), form->displacement, size);
}

#endif
