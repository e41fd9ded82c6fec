/* The values of places, DWARF expressions included, in one frame. */
#ifndef US_UNWIND_EXPRESSION_H
#define US_UNWIND_EXPRESSION_H

#include "arch/arch.h"

enum us_fault {
    US_FAULT_NONE,
    US_FAULT_REGISTER, /* needs a register that is not known */
    US_FAULT_MEMORY,   /* needs memory outside the dump */
    US_FAULT_RULE,     /* the place makes no sense */
};

struct us_evaluation {
    const struct us_arch *arch;
    const struct us_regs *regs;
    const struct us_memory *memory;
    uint64_t bias;
    bool has_cfa;
    uint64_t cfa;
    uint64_t fault_address; /* set with US_FAULT_MEMORY */
};

static inline uint64_t us_word_mask(const struct us_arch *arch)
{
    return arch->word_size == 4 ? UINT32_MAX : UINT64_MAX;
}

/* `place` is not US_PLACE_SAME, whose meaning depends on the register. */
enum us_fault us_evaluate(struct us_evaluation *frame, const struct us_place *place,
                          uint64_t *value);

#endif
