/* Names of the form NAME@plt for the stubs through which a binary calls others. */
#ifndef US_OBJECT_STUBS_H
#define US_OBJECT_STUBS_H

#include "object/object.h"
#include "object/symtab.h"

/* Whether it is worth loading the stubs to name `address`. */
bool us_may_be_stub(const struct us_elf *binary, const struct us_arch *arch, uint64_t address);
/* Borrows its arguments. Null when memory runs out. */
struct us_stubs *us_stubs_load(const struct us_elf *binary, const struct us_arch *arch,
                               const struct us_symtab *symtab, struct us_trouble *trouble);
/* Leaves `symbol` alone on failure. The name goes into `names`. Takes null stubs. */
bool us_stubs_find(struct us_stubs *stubs, uint64_t address, struct us_arena *names,
                   struct us_symbol *symbol);
void us_stubs_free(struct us_stubs *stubs);

#endif
