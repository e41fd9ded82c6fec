/* Instructions as text, from LLVM, which is loaded on first use. */
#ifndef US_ANALYSIS_ANNOTATE_DISASSEMBLER_H
#define US_ANALYSIS_ANNOTATE_DISASSEMBLER_H

#include "arch/dialect.h"
#include "base/error.h"

struct us_disassembler {
    void *context;
    size_t (*decode)(void *context, const uint8_t *bytes, uint64_t size, uint64_t address,
                     char *text, size_t room);
    void (*dispose)(void *context);
};

/* Tries $UNSPOOL_LLVM if that is set, else the newest libLLVM. Use it from one thread at a time. */
bool us_disassembler_open(struct us_disassembler *disassembler, const struct us_dialect *dialect,
                          bool compact, struct us_error *error);
void us_disassembler_close(struct us_disassembler *disassembler);

enum { US_INSTRUCTION_TEXT = 256 };

/* Returns the length of the instruction that `bytes` start with; zero when they are none. */
size_t us_disassemble(const struct us_disassembler *disassembler, struct us_bytes bytes,
                      uint64_t address, char text[US_INSTRUCTION_TEXT]);

#endif
