/* Names in the kernel: from kallsyms or ELF files, moved to where the recorded boot had them. */
#ifndef US_OBJECT_KERNEL_KERNEL_H
#define US_OBJECT_KERNEL_KERNEL_H

#include "object/code_history.h"
#include "object/kernel/kallsyms.h"
#include "object/kind.h"
#include "sys/once.h"

/* What the host's kernel and its modules share. */
struct us_kernel {
    struct us_finder *finder;
    _Atomic(struct us_object *) object; /* null until the recording maps it */
    struct us_once loaded;
    struct us_file file;
    struct us_kallsyms kallsyms;
    uint64_t slide;                   /* run-time addresses minus those of `kallsyms` */
    struct us_code_history announced; /* under the finder's lock */
    atomic_bool has_announced;
    atomic_bool is_saved; /* since the last module came */
};

/* `kernel` is zeroed. */
void us_kernel_init(struct us_kernel *kernel, struct us_finder *finder);
void us_kernel_free(struct us_kernel *kernel);

/* These fail when memory runs out. The object takes run-time addresses. */
struct us_object *us_kernel_code_create(struct us_kernel *kernel, const struct us_object_key *key);
bool us_kernel_announce(struct us_kernel *kernel, struct us_named_code code);

#endif
