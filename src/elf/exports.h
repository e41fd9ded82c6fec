/* Finds a dynamic symbol by its name, as the loader does. */
#ifndef US_ELF_EXPORTS_H
#define US_ELF_EXPORTS_H

#include "elf/elf.h"

/* The symbol that the binary defines under the `length` bytes at `name`. Of several versions it
 * prefers an indirect function, which is then the latest. */
bool us_elf_export(const struct us_elf *elf, const char *name, size_t length,
                   struct us_elf_symbol *found);

#endif
