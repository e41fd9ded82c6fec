/* The symbols of one binary, gathered from all its tables. Any thread may look one up. */
#ifndef US_OBJECT_SYMBOLS_SYMTAB_H
#define US_OBJECT_SYMBOLS_SYMTAB_H

#include "base/arena.h"
#include "base/ranges.h"
#include "elfio/file.h"
#include "unwind/module.h"

enum { US_SYMTAB_TABLES = 3, US_MAX_ALIASES = 64 };

/* A zeroed table is empty. */
struct us_symtab {
    struct us_elf_symbols tables[US_SYMTAB_TABLES];
    size_t table_count;
    us_ranges ranges;
    struct us_choice *choices; /* one for each of those */
    const struct us_elf *binary;
    const struct us_elf_section *descriptors; /* .opd, where function symbols name descriptors */
    uint64_t isa_bit;                         /* of a function's address: set for compact code */
    struct us_elf *mini_debug_info;
    const struct us_arch *arch; /* may be null */
    us_ranges implementations;  /* of indirect functions; an item is a resolver's, in `ranges` */
    US_VEC(uint32_t) files;     /* the items of the symbols that name source files, in order */
    bool is_thinned;            /* functions may lack symbols */
    bool has_go, has_ada;
};

/* `debug` may be null. Both files must outlive the table. */
void us_symtab_load(struct us_symtab *symtab, const struct us_elf *binary,
                    const struct us_elf *debug, struct us_diagnostics *diagnostics);
void us_symtab_free(struct us_symtab *symtab);

/* The function at `address`, under the alias that perf would show. A symbol without a size reaches
 * to the next one or the end of its section, but in a thinned table only as far as its code. */
bool us_symtab_find(const struct us_symtab *symtab, uint64_t address, struct us_function *function,
                    struct us_diagnostics *diagnostics);
/* The indirect function whose resolver starts at `address`; null when there is none. */
const char *us_symtab_indirect(const struct us_symtab *symtab, uint64_t address,
                               struct us_diagnostics *diagnostics);

struct us_alias {
    const char *name;
    uint64_t size;
    uint8_t binding;
    bool is_function, indirect;
    bool obsolete; /* of a version that new programs do not get */
};

/* Both return how many: the symbols that start at an address, and the resolvers of the indirect
 * functions that the code there implements. */
size_t us_symtab_aliases(const struct us_symtab *symtab, uint64_t start,
                         struct us_alias aliases[US_MAX_ALIASES]);
size_t us_symtab_resolvers(const struct us_symtab *symtab, uint64_t start,
                           uint64_t resolvers[US_MAX_ALIASES]);
/* The source file of a function that only its own unit can call; else null. `unit` differs for
 * two files of one name. */
const char *us_symtab_file(const struct us_symtab *symtab, uint64_t start, uint32_t *unit);

/* The address of any kind of symbol, by a linear search. */
bool us_symtab_address(const struct us_symtab *symtab, const char *name, uint64_t *address);

/* The binary's .opd on a CPU that has function descriptors; else null. `arch` may be null. */
const struct us_elf_section *us_descriptors(const struct us_elf *binary,
                                            const struct us_arch *arch);
/* Where the code of a function whose symbol or pointer has this value starts. */
uint64_t us_code_of_function(const struct us_elf *binary, const struct us_elf_section *descriptors,
                             uint64_t value);

#endif
