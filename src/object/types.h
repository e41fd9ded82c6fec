/* The values that object/object.h deals in. */
#ifndef US_OBJECT_TYPES_H
#define US_OBJECT_TYPES_H

#include "base/build_id.h"
#include "base/error.h"
#include "dwarf/source_line.h"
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

enum us_object_state { US_OBJECT_FOUND, US_OBJECT_MISSING, US_OBJECT_MISMATCH };

struct us_code_address {
    uint64_t address; /* link-time, already minus one for callers */
    uint32_t version;
};

struct us_symbol {
    const char *name; /* mangled */
    uint64_t start;
};

#endif
