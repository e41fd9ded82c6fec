/* Names of the form NAME@plt for the stubs through which a binary calls others. */
#ifndef US_OBJECT_SYMBOLS_STUBS_H
#define US_OBJECT_SYMBOLS_STUBS_H

#include "object/symbols/symtab.h"
#include "object/types.h"

/* Borrows its arguments, and reads no code yet. Null when memory runs out. */
struct us_stubs *us_stubs_load(const struct us_elf *binary, const struct us_arch *arch,
                               const struct us_symtab *symtab, struct us_diagnostics *diagnostics);
/* Leaves `symbol` alone on failure. The name goes into `names`. Takes null stubs. */
bool us_stubs_find(struct us_stubs *stubs, uint64_t address, struct us_arena *names,
                   struct us_symbol *symbol);
void us_stubs_free(struct us_stubs *stubs);

#endif
