/* The answer to "how do I get the caller's registers at this address?". CFI, exidx, SFrame, signal
 * trampolines and code reading all produce one, and one loop applies it. */
#ifndef US_ARCH_RULE_H
#define US_ARCH_RULE_H

#include "arch/regs.h"
#include "base/verdict.h"

/* Registers in a place are those of the frame being left. */
enum us_place_kind {
    US_PLACE_SAME,          /* unchanged; for the stack pointer, the CFA */
    US_PLACE_UNKNOWN,       /* lost */
    US_PLACE_AT_CFA,        /* *(cfa + offset) */
    US_PLACE_CFA,           /* cfa + offset */
    US_PLACE_REG,           /* reg + offset */
    US_PLACE_AT_REG,        /* *(reg + offset) + addend */
    US_PLACE_AT_POINTER,    /* *(*(reg + offset) + addend) */
    US_PLACE_EXPRESSION,    /* the value of a DWARF expression of `offset` bytes */
    US_PLACE_AT_EXPRESSION, /* the word at that value */
};

struct us_place {
    uint8_t kind; /* enum us_place_kind */
    uint8_t reg;
    int32_t offset;
    union {
        int32_t addend;
        const uint8_t *expression; /* borrowed from the module's table */
    };
};

struct us_rule {
    uint8_t via;         /* enum us_via: the source, and so the label of the caller's frame */
    bool signal_frame;   /* the caller's PC is exact, and its stack may be anywhere */
    bool signed_return;  /* the return address may carry pointer-authentication bits */
    bool outermost;      /* the source claims that there is no caller; not proof of a root */
    bool switched_stack; /* with `outermost`: there is a caller, but on another stack */
    bool after_epilogue; /* a table's row in which the frame is gone again */
    /* A table's rule is of a kind that can be wrong here; one from code rests on a guess. */
    bool doubtful;
    /* Sites of the same kind have this rule too, unless they are signal trampolines, from so many
     * bytes before this one to just short of so many after it. Zero when that is not known. */
    uint32_t holds_before, holds_after;
    struct us_place cfa; /* neither SAME nor relative to the CFA */
    struct us_place pc;  /* the return address; US_PLACE_REG while it is still in a register */
    struct us_place regs[US_REG_COUNT];
};

#endif
