/* What every kind of code has: ELF files and the vDSO, the kernel and its modules, and JITs. Each
 * kind's own structure starts with a struct us_object. */
#ifndef US_OBJECT_KIND_H
#define US_OBJECT_KIND_H

#include "object/find/finder.h"

struct us_object;

/* Each is as the function of its name in object/object.h. */
struct us_object_operations {
    enum us_object_state (*state)(struct us_object *object);
    bool (*symbol)(struct us_object *object, struct us_code_address at, struct us_symbol *symbol);
    size_t (*source)(struct us_object *object, struct us_code_address at, bool want_lines,
                     struct us_source_line *lines);
    bool (*save)(struct us_object *object, struct us_saving *saving, struct us_error *error);
    /* Frees what the kind's own fields hold. */
    void (*finish)(struct us_object *object);

    /* These may be null, for none or zero. */
    struct us_build_id (*id)(struct us_object *object);
    const struct us_file_facts *(*file)(struct us_object *object, bool *at_its_path);
    enum us_file_role (*role)(struct us_object *object, uint64_t file_offset,
                              uint64_t *member_offset);
    struct us_module *(*module)(struct us_object *object);
    bool (*bias)(struct us_object *object, uint64_t start, uint64_t length, uint64_t file_offset,
                 uint64_t *bias);
    uint32_t (*version)(struct us_object *object, uint64_t address, uint64_t time);
    bool (*describe)(struct us_object *object, struct us_generated_site site,
                     struct us_generated_code *code);
    /* For a kind that is a struct us_elf_code: makes `at` an address of its file, if one fits. */
    bool (*place)(struct us_object *object, struct us_code_address *at);
    /* In a live store: the running process in `key` maps the object. */
    void (*capture)(struct us_object *object, const struct us_object_key *key);
    void (*watch)(struct us_object *object);
};

struct us_object {
    const struct us_object_operations *operations;
    struct us_finder *finder;
    struct us_object_key key; /* its strings are the object's own */
    atomic_size_t references;
    atomic_bool is_missed;

    /* For the store's thread. */
    uint64_t serial, mark;
    uint64_t distinction; /* from others of its kind, path and id */
    int64_t idle_since;   /* when it was first seen unheld; or zero */
    bool lingers;         /* worth keeping a while when unheld, as the next process may map it */
};

/* `size` bytes that start with an object and are otherwise zero; null when memory runs out. */
void *us_object_create(size_t size, const struct us_object_operations *operations,
                       struct us_finder *finder, const struct us_object_key *key);
void us_object_destroy(struct us_object *object);

#endif
