/* An ELF file as two modules, one with its tables and one without, and the ranges of its code. */
#ifndef US_TESTS_AGREEMENT_BINARY_H
#define US_TESTS_AGREEMENT_BINARY_H

#include "base/vec.h"
#include "unwind/module.h"

#include <gelf.h>

/* Instructions of one set, with no data that the file admits to. */
struct code_range {
    uint64_t start, end;
    bool compact;
};

struct binary {
    Elf *elf;
    struct us_module with_tables, bare;
    struct us_bytes debug_frame;
    US_VEC(struct us_segment) segments;
    US_VEC(struct us_function) functions, marks; /* sorted; marks are ARM's $a, $t and $d */
    US_VEC(struct code_range) ranges;
};

/* `binary` must not move afterwards. The bare module knows function symbols only if asked to. */
bool binary_open(struct binary *binary, const char *path, bool with_symbols);
void binary_close(struct binary *binary);

#endif
