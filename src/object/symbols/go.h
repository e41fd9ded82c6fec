/* The table that Go's runtime keeps for its own tracebacks, which survives stripping. */
#ifndef US_OBJECT_SYMBOLS_GO_H
#define US_OBJECT_SYMBOLS_GO_H

#include "elfio/file.h"
#include "object/types.h"

/* Null unless the binary was made by Go 1.18 or later. Release it with free(). */
struct us_go_table *us_go_open(const struct us_elf *binary, struct us_diagnostics *diagnostics);
/* Both take a null table. */
bool us_go_function(const struct us_go_table *table, uint64_t address,
                    struct us_function *function);
/* The inlined calls at an address, innermost first, then the physical function. Says how many. */
size_t us_go_source(const struct us_go_table *table, uint64_t address, bool want_lines,
                    struct us_source_line lines[US_MAX_INLINE_DEPTH]);

#endif
