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

/* What a recording says about a binary. Times are in nanoseconds since 1970; zero is unknown. */
struct us_object_key {
    enum us_object_kind kind;
    const char *path;            /* as recorded */
    struct us_build_id build_id; /* may be none, or one of object/own_id.h */
    uint32_t pid;                /* JIT: whose code. Otherwise a process that maps it. */
    const struct us_arch *arch;  /* VDSO: the task's, when known */
    uint64_t member_offset;      /* FILE: where it starts inside the file at `path` */
    /* KERNEL: a symbol and where it was at run time. KERNEL_MODULE: its start, and no symbol. */
    const char *anchor_symbol;
    uint64_t anchor_address;
    /* The kernel's `uname -r`. For a VDSO, only when the recorded id is absent or may be that of
     * another ABI's vDSO: the only one that says it is of this kernel then serves. */
    const char *kernel_release;
    bool kernel_still_runs; /* the recording is of this machine, since it was last booted */

    /* A live FILE: its mapping in `pid`, which outlasts its name. */
    struct {
        uint64_t start, end, inode;
        uint32_t generation;
        int64_t time;
        int pin; /* for the length of a call: a descriptor of what was at the path; or zero */
    } mapping;

    /* JIT: what is known of the process, by which its files are told from those of others. */
    struct {
        uint64_t life;        /* differs between processes of one pid */
        int64_t born;         /* not before this */
        int64_t recorded;     /* when the recording ended */
        uint32_t recorded_by; /* the recording's owner */
    } process;
};

/* What a file that is mapped as code turns out to be. */
enum us_file_role {
    US_FILE_IS_BINARY, /* or cannot be seen */
    US_FILE_HOLDS_BINARY,
    US_FILE_IS_DATA,
};

/* Where one recording's binaries are saved; see object/cache/save.h. */
struct us_saving;

enum us_object_state { US_OBJECT_FOUND, US_OBJECT_MISSING, US_OBJECT_MISMATCH };

struct us_code_address {
    uint64_t address; /* link-time, already minus one for callers */
    uint32_t version;
};

struct us_generated_site {
    uint64_t address, time;
    uint64_t mapping_size;
};

struct us_symbol {
    const char *name; /* mangled */
    uint64_t start;
};

#endif
