/* Binaries: finding them, their unwind tables, and the names of their addresses. */
#ifndef US_OBJECT_OBJECT_H
#define US_OBJECT_OBJECT_H

#include "base/build_id.h"
#include "base/error.h"
#include "unwind/module.h"

/* Strings are borrowed for the life of the store. Null means the default. */
struct us_store_options {
    const char *symfs, *buildid_dir, *kallsyms, *vmlinux;
    bool live;   /* the processes are running here and now: /proc may be asked */
    bool sealed; /* use nothing of this machine but the paths above, as for an archive */
    struct us_warnings warnings;
};

enum us_object_kind {
    US_OBJECT_FILE,
    US_OBJECT_VDSO,
    US_OBJECT_JIT, /* all the generated code of one process */
    US_OBJECT_KERNEL,
    US_OBJECT_KERNEL_MODULE,
};

/* What a recording says about a binary. */
struct us_object_key {
    enum us_object_kind kind;
    const char *path;            /* as recorded */
    struct us_build_id build_id; /* may be none */
    uint64_t inode;              /* tells apart live files of one path; zero when unknown */
    uint32_t pid;                /* JIT: whose code. Otherwise a process that maps it. */
    const struct us_arch *arch;  /* VDSO: the task's, when known */
    /* KERNEL: a symbol and where it was at run time. KERNEL_MODULE: its start, and no symbol. */
    const char *anchor_symbol;
    uint64_t anchor_address;
    /* VDSO: the kernel's `uname -r`, when the recorded id is absent or may be that of another ABI's
     * vDSO. Under symfs, the only vDSO that says it is of this kernel then serves. */
    const char *kernel_release;
    uint64_t start, end; /* live FILE: a mapping of it in `pid`, which outlasts its name; or zero */
};

struct us_store;
struct us_object;

struct us_store *us_store_create(const struct us_store_options *options, struct us_error *error);
void us_store_destroy(struct us_store *store);

/* One object for each distinct binary, alive until the store dies; null when memory runs out. No
 * I/O happens here unless the store is live. Call from one thread only. */
struct us_object *us_store_object(struct us_store *store, const struct us_object_key *key);
/* Tells a JIT object about a jitdump file that its process mapped. Same thread as above. */
bool us_object_add_jitdump(struct us_object *object, const char *path);
/* Names kernel code that a record announced (BPF programs, trampolines) from `time` on; code that
 * reuses an address is told apart by its version. Same thread as above. */
bool us_store_add_kernel_symbol_at(struct us_store *store, uint64_t address, uint64_t size,
                                   const char *name, uint64_t time);
/* Says that the times given to us_object_version() are of CLOCK_MONOTONIC, as a jitdump's are.
 * Otherwise an address gets the last code that was put there. Call before the first lookup. */
void us_store_use_monotonic_clock(struct us_store *store);
/* True once any lookup has failed for want of memory, so that results cannot be trusted. */
bool us_store_out_of_memory(const struct us_store *store);

/* Everything below is thread-safe and loads no more than it needs, on first use. Results live as
 * long as the store. */

const struct us_object_key *us_object_key(const struct us_object *object);

enum us_object_state { US_OBJECT_FOUND, US_OBJECT_MISSING, US_OBJECT_MISMATCH };
enum us_object_state us_object_state(struct us_object *object);

/* The recorded build id, else that of the file found. */
struct us_build_id us_object_build_id(struct us_object *object);

/* Null unless the object is a user-space ELF file that was found, of a known architecture. */
struct us_module *us_object_module(struct us_object *object);

/* Run-time minus link-time addresses for an executable mapping of the file. Zero for kernel and
 * JIT objects, which take run-time addresses below. False when the file was not found or has no
 * code there. */
bool us_object_bias(struct us_object *object, uint64_t start, uint64_t length, uint64_t file_offset,
                    uint64_t *bias);

/* Code at one address can be replaced under a JIT. This numbers what was there at `time`; it is
 * zero for objects other than JITs and the kernel. */
uint32_t us_object_version(struct us_object *object, uint64_t address, uint64_t time);

struct us_code_address {
    uint64_t address; /* link-time, already minus one for callers */
    uint32_t version;
};

struct us_symbol {
    const char *name; /* mangled */
    uint64_t start;
};

bool us_object_symbol(struct us_object *object, struct us_code_address at,
                      struct us_symbol *symbol);

struct us_source_line {
    const char *function; /* mangled where the debug information has that; null when unknown */
    const char *file;     /* null when unknown */
    uint32_t line;
};

enum { US_MAX_INLINE_DEPTH = 256 };

/* The inlined calls at an address, innermost first, then the physical function. Returns how many;
 * zero without debug information. With `want_lines` false, files and lines are left out, which
 * spares the line tables. */
size_t us_object_source(struct us_object *object, struct us_code_address at, bool want_lines,
                        struct us_source_line lines[US_MAX_INLINE_DEPTH]);

/* Copies what was found for the object (binary, separate debug file of a container, vDSO, kallsyms,
 * JIT map) into perf's build-id cache, unless it is there. Having nothing to save, or no build id
 * to save it under, is no error. Save JIT objects last: their maps grow until the process ends. */
bool us_object_save(struct us_object *object, struct us_error *error);

/* Hands over every file that the store has used so far, under a relative path at which a sealed
 * store finds it when given their folder as `symfs`. Stops when `take` returns false. No lookup may
 * be running. */
bool us_store_files(struct us_store *store,
                    bool (*take)(void *context, const char *path, struct us_bytes bytes),
                    void *context);

#endif
