/* The symbols of one binary, gathered from all its tables. Lookups change nothing. */
#ifndef US_OBJECT_SYMBOLS_SYMTAB_H
#define US_OBJECT_SYMBOLS_SYMTAB_H

#include "base/arena.h"
#include "base/ranges.h"
#include "elfio/file.h"
#include "unwind/module.h"

enum { US_SYMTAB_TABLES = 3 };

/* A zeroed table is empty. */
struct us_symtab {
    struct us_elf_symbols tables[US_SYMTAB_TABLES];
    size_t table_count;
    us_ranges ranges;
    const struct us_elf *binary;
    const struct us_elf_section *descriptors; /* .opd, where function symbols name descriptors */
    uint64_t isa_bit;                         /* of a function's address: set for compact code */
    struct us_elf *mini_debug_info;
};

/* `debug` may be null. Both files must outlive the table. */
void us_symtab_load(struct us_symtab *symtab, const struct us_elf *binary,
                    const struct us_elf *debug, struct us_diagnostics *diagnostics);
void us_symtab_free(struct us_symtab *symtab);

/* The function at `address`, under the alias that perf would show. A symbol without a size reaches
 * to the next one, or to the end of its section. */
bool us_symtab_find(const struct us_symtab *symtab, uint64_t address, struct us_function *function,
                    struct us_diagnostics *diagnostics);
/* The indirect function whose resolver starts at `address`; null when there is none. */
const char *us_symtab_indirect(const struct us_symtab *symtab, uint64_t address,
                               struct us_diagnostics *diagnostics);
/* The address of any kind of symbol, by a linear search. */
bool us_symtab_address(const struct us_symtab *symtab, const char *name, uint64_t *address);

/* The binary's .opd on a CPU that has function descriptors; else null. `arch` may be null. */
const struct us_elf_section *us_descriptors(const struct us_elf *binary,
                                            const struct us_arch *arch);
/* Where the code of a function whose symbol or pointer has this value starts. */
uint64_t us_code_of_function(const struct us_elf *binary, const struct us_elf_section *descriptors,
                             uint64_t value);

#endif
