/* Code that an ELF file describes: the part that programs, the vDSO and the kernel share. Each
 * stage is loaded on its own, so that unwinding never waits for names. */
#ifndef US_OBJECT_ELF_CODE_H
#define US_OBJECT_ELF_CODE_H

#include "object/find/find.h"
#include "object/kind.h"
#include "object/symbols/symtab.h"
#include "sys/once.h"

struct us_elf_code {
    struct us_object object;
    struct us_found_file (*find)(struct us_finder *finder, const struct us_object_key *key);

    struct us_once binary_found;
    struct us_found_file binary;
    struct us_build_id id; /* of `binary` */
    const struct us_arch *arch;

    struct us_once debug_found;
    struct us_found_file debug;

    struct us_once symbols_loaded;
    struct us_symtab symtab;
    struct us_go_table *go;

    pthread_mutex_t names_lock; /* for what follows */
    struct us_arena names;
    struct us_stubs *stubs;
    struct us_dwarf *dwarf;
    bool stubs_loaded, dwarf_loaded;
};

/* As us_object_create(), for a structure that starts with a struct us_elf_code. */
void *us_elf_code_create(size_t size, const struct us_object_operations *operations,
                         struct us_finder *finder, const struct us_object_key *key);
void us_elf_code_finish(struct us_object *object);

/* Ends the stage `binary_found`, which the caller has begun. */
void us_elf_code_settle(struct us_elf_code *code, struct us_found_file binary);
/* These two give null when nothing was found. */
const struct us_elf *us_elf_code_binary(struct us_elf_code *code);
const struct us_elf *us_elf_code_debug(struct us_elf_code *code);
const struct us_symtab *us_elf_code_symtab(struct us_elf_code *code);
bool us_elf_code_function(struct us_elf_code *code, uint64_t address, struct us_function *function);
/* Null when there is no debug information. Unlock after use, in either case. */
struct us_dwarf *us_elf_code_lock_dwarf(struct us_elf_code *code);
void us_elf_code_unlock(struct us_elf_code *code);

/* Operations, on link-time addresses. */
struct us_build_id us_elf_code_id(struct us_object *object);
bool us_elf_code_symbol(struct us_object *object, struct us_code_address at,
                        struct us_symbol *symbol);
size_t us_elf_code_source(struct us_object *object, struct us_code_address at, bool want_lines,
                          struct us_source_line *lines);
bool us_elf_code_save(struct us_object *object, struct us_saving *saving, struct us_error *error);

#endif
