/* Where binaries and debug files are looked for, in the order that docs/symbols.md gives. */
#ifndef US_OBJECT_FIND_FIND_H
#define US_OBJECT_FIND_FIND_H

#include "object/find/finder.h"

/* Where an archive keeps what named the kernel, whose build id may not have been recorded. */
#define US_SEALED_KALLSYMS ".kernel/kallsyms"
#define US_SEALED_VDSO ".kernel/vdso"
#define US_SEALED_VMLINUX ".kernel/vmlinux"

/* The caller owns the file, which is null when nothing fits. */
struct us_found_file {
    struct us_elf *elf;
    bool mismatch;    /* the recorded path holds another file */
    bool at_its_path; /* the recorded one */
    bool is_private;  /* it is inside a container, where it will not be found later */
};

struct us_found_file us_find_binary(struct us_finder *finder, const struct us_object_key *key);
struct us_found_file us_find_vdso(struct us_finder *finder, const struct us_object_key *key);
struct us_found_file us_find_vmlinux(struct us_finder *finder, const struct us_object_key *key);
/* A file with the symbols or debug sections that `binary`, which may be null, lacks. */
struct us_found_file us_find_debug(struct us_finder *finder, const struct us_object_key *key,
                                   const struct us_elf *binary);
/* The file that dwz shares between debug files; a relative `path` starts from that of `user`. */
struct us_elf *us_find_supplement(struct us_finder *finder, const struct us_elf *user,
                                  const char *path, const struct us_build_id *id);

/* A file called `leaf` in any of the build-id caches. */
bool us_find_cached(const struct us_finder *finder, const struct us_build_id *id, const char *leaf,
                    struct us_file *file);

#endif
