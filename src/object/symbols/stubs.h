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
/* What the loader puts in the word at `slot`: a symbol, or else null and an address in `target`,
 * which is left alone when no relocation says. */
const char *us_stubs_slot(struct us_stubs *stubs, uint64_t slot, uint64_t *target);
void us_stubs_free(struct us_stubs *stubs);

#endif
