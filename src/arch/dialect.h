/* What LLVM's disassembler must be told of a CPU. */
#ifndef US_ARCH_DIALECT_H
#define US_ARCH_DIALECT_H

#include "arch/insn.h"

struct us_dialect {
    const struct us_arch *arch;
    const char *backend; /* as in LLVMInitializeX86Disassembler */
    const char *triple;
    /* These admit every extension. LLVM prints a complaint about a name that it does not know, so
     * versions before 17 get `old_features`. */
    const char *cpu, *features, *old_features;
    const char *compact_triple; /* null where LLVM cannot read the compact code */
    bool delay_slots;           /* the instruction after a branch runs before control moves */
};

/* Null when LLVM cannot read such code. */
const struct us_dialect *us_dialect_of(const struct us_code *code);

#endif
