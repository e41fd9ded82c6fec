/* What a function's instructions say where its symbol says too little. */
#ifndef US_ARCH_FUNCTION_CODE_H
#define US_ARCH_FUNCTION_CODE_H

#include "arch/insn.h"

/* How many bytes belong to the function that starts at `code`: up to the first instruction that
 * does not go on, and that no earlier branch passes. It reads no further than `limit` bytes. */
uint64_t us_code_reach(struct us_code code, uint64_t limit);

/* What a straight run of code has put in each register; zero when it is not of that kind. */
struct us_known_registers {
    uint64_t constants[US_REG_TEMP + 1];
    uint64_t slots[US_REG_TEMP + 1]; /* the constant address that it was loaded from */
};

void us_follow_registers(struct us_known_registers *known, const struct us_insn *insn);

/* The constants that `size` bytes of code compute and do not use as a base: for the resolver of an
 * indirect function, those include its implementations. Returns how many, up to `room`. */
size_t us_code_constants(struct us_code code, uint64_t size, uint64_t *constants, size_t room);

#endif
