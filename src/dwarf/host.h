/* How the DWARF reader gets the other files that debug information names. */
#ifndef US_DWARF_HOST_H
#define US_DWARF_HOST_H

#include "elfio/file.h"

/* The reader closes the files that it is given. */
struct us_dwarf_host {
    void *context;
    struct us_diagnostics *diagnostics;
    /* The file that dwz shares between debug files; a relative `path` starts from `user`. */
    struct us_elf *(*supplement)(void *context, const struct us_elf *user, const char *path,
                                 const struct us_build_id *id);
    /* The binary's .dwp. */
    struct us_elf *(*package)(void *context);
    /* Offers each file that may be the .dwo of unit `id` to `take`, which then owns it, until that
     * returns true. `folder` is the compiler's, or null. */
    void (*split_file)(void *context, uint64_t id, const char *folder, const char *name,
                       bool (*take)(void *taker, struct us_elf *elf), void *taker);
};

#endif
