/* What the files of this folder know about the store and its objects. */
#ifndef US_OBJECT_INTERNAL_H
#define US_OBJECT_INTERNAL_H

#include "base/strings.h"
#include "object/code_history.h"
#include "object/kernel/kallsyms.h"
#include "object/object.h"
#include "object/symbols/symtab.h"
#include "sys/once.h"

struct us_used_file {
    const char *path;
    struct us_bytes bytes;
};

/* The names of the host's kernel and its modules. */
struct us_kernel {
    struct us_object *object; /* null until the recording maps it */
    struct us_once loaded;
    struct us_file file;
    struct us_kallsyms kallsyms;
    uint64_t slide;                   /* run-time addresses minus those of `kallsyms` */
    struct us_code_history announced; /* under the store's lock */
    atomic_bool has_announced;
};

struct us_store {
    struct us_store_options options; /* buildid_dir is settled, and null if there is none */
    struct us_diagnostics diagnostics;
    int64_t created; /* in seconds since the epoch */
    bool monotonic_clock;
    unsigned held_folders;
    US_VEC(struct us_object *) objects;
    struct us_map object_numbers;
    struct us_kernel kernel;

    pthread_mutex_t lock; /* for what follows; never held across I/O */
    struct us_strings strings;
    US_VEC(struct us_used_file) used;

    pthread_mutex_t server_lock;
    void *debuginfod; /* the client library, once loaded */
    bool debuginfod_missing;
};

/* Each stage is loaded on its own, so that unwinding never waits for names. */
struct us_object {
    struct us_store *store;
    struct us_object_key key;

    struct us_once binary_found;
    enum us_object_state state;
    struct us_elf *binary;
    const struct us_arch *arch;
    struct us_segment *segments;
    struct us_module module;

    struct us_once debug_found;
    struct us_elf *debug;
    bool debug_is_private; /* found inside a container, where it will not be found later */

    struct us_once frames_loaded;
    struct us_file debug_frame;

    struct us_once symbols_loaded;
    struct us_symtab symtab;
    struct us_go_table *go;

    struct us_once kernel_placed;
    struct {
        const char *module;        /* its name in kallsyms */
        uint64_t kallsyms, binary; /* run-time addresses minus those in each */
        bool in_kallsyms;
    } placement;
    struct us_once binary_placed;
    bool binary_is_placed;

    pthread_mutex_t names_lock; /* for what follows */
    struct us_arena names;
    struct us_stubs *stubs;
    struct us_dwarf *dwarf;

    bool stubs_loaded, dwarf_loaded;
    struct us_jit *jit;
};

/* store.c */
/* A copy that lives as long as the store; null when memory runs out. */
const char *us_store_intern(struct us_store *store, const char *text, size_t length);
/* Remembers a file for us_store_files(). */
void us_store_note_file(struct us_store *store, const char *path, struct us_bytes bytes);

/* object.c. The first two give null when nothing was found. */
const struct us_elf *us_object_binary(struct us_object *object);
const struct us_elf *us_object_debug(struct us_object *object);
const struct us_symtab *us_object_symtab(struct us_object *object);
bool us_object_function(struct us_object *object, uint64_t address, struct us_function *function);
/* Ends the stage `binary_found` with this file, which may be null. */
void us_object_settle(struct us_object *object, struct us_elf *binary, bool mismatch);
void us_object_destroy(struct us_object *object);

/* module.c */
void us_object_make_module(struct us_object *object);

/* kernel.c. Addresses are those of run time. */
bool us_kernel_has_names(struct us_object *object);
bool us_kernel_symbol(struct us_object *object, struct us_code_address at,
                      struct us_symbol *symbol);
uint32_t us_kernel_version(struct us_store *store, uint64_t address, uint64_t time);
/* Converts to an address in the object's ELF file; false when there is none that fits. */
bool us_kernel_link_address(struct us_object *object, uint64_t *address);
/* As the kernel spells it: "/lib/modules/6.1/a-b.ko.xz" and "[a_b]" both give "a_b". */
void us_kernel_module_name(char name[NAME_MAX], const char *path);
void us_kernel_free(struct us_kernel *kernel);

#endif
