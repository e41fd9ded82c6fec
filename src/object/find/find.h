/* Where binaries and debug files are looked for, in the order that docs/symbols.md gives. */
#ifndef US_OBJECT_FIND_FIND_H
#define US_OBJECT_FIND_FIND_H

#include "object/internal.h"

/* Where an archive keeps what named the kernel, whose build id may not have been recorded. */
#define US_SEALED_KALLSYMS ".kernel/kallsyms"
#define US_SEALED_VMLINUX ".kernel/vmlinux"

/* The caller owns what these return. Null when nothing fits. */

/* Sets `mismatch` when the recorded path holds another file. */
struct us_elf *us_find_binary(struct us_object *object, bool *mismatch);
/* A file with the symbols or debug sections that the object's binary lacks. */
struct us_elf *us_find_debug(struct us_object *object);
/* The file that dwz shares between debug files; a relative `path` starts from that of `user`. */
struct us_elf *us_find_supplement(struct us_object *object, const struct us_elf *user,
                                  const char *path, const struct us_build_id *id);

/* A file called `leaf` in any of the build-id caches. */
bool us_find_cached(const struct us_store *store, const struct us_build_id *id, const char *leaf,
                    struct us_file *file);
/* ".build-id/xx/rest" and then `suffix`. */
bool us_build_id_path(char path[PATH_MAX], const struct us_build_id *id, const char *suffix);
/* The length of a recorded path without the kernel's " (deleted)". */
size_t us_undeleted_length(const char *path);
/* Whether this can be the file of an object with that key. */
bool us_binary_fits(const struct us_elf *elf, const struct us_object_key *key);

/* vdso.c. See `kernel_release` in the key. */
struct us_elf *us_find_vdso_of_release(struct us_object *object);

/* debuginfod.c. `what` is "executable" or "debuginfo". False unless DEBUGINFOD_URLS is set. */
bool us_debuginfod_fetch(struct us_store *store, const struct us_build_id *id, const char *what,
                         char path[PATH_MAX]);

#endif
