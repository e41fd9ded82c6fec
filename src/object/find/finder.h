/* What all the searches of one store share: where to look, and which files have been used. */
#ifndef US_OBJECT_FIND_FINDER_H
#define US_OBJECT_FIND_FINDER_H

#include "base/strings.h"
#include "elfio/file.h"
#include "object/types.h"

#include <pthread.h>

struct us_used_file {
    const char *path;
    struct us_bytes bytes;
};

struct us_finder {
    struct us_store_options options; /* buildid_dir is settled, and null if there is none */
    struct us_diagnostics diagnostics;
    bool monotonic_clock;
    uint64_t copied_bytes; /* of live files that are held in memory; for the store's thread */

    pthread_mutex_t lock; /* for what follows; never held across I/O */
    struct us_strings strings;
    US_VEC(struct us_used_file) used;

    pthread_mutex_t server_lock;
    void *debuginfod; /* the client library, once loaded */
    bool debuginfod_missing;
};

/* Must be freed even on failure. */
bool us_finder_init(struct us_finder *finder, const struct us_store_options *options,
                    struct us_error *error);
void us_finder_free(struct us_finder *finder);

/* A copy that lives as long as the finder; null when memory runs out. */
const char *us_finder_intern(struct us_finder *finder, const char *text, size_t length);
/* The two halves of us_store_files(). */
void us_finder_note_file(struct us_finder *finder, const char *path, struct us_bytes bytes);
bool us_finder_files(struct us_finder *finder,
                     bool (*take)(void *context, const char *path, struct us_bytes bytes),
                     void *context);

/* ".build-id/xx/rest" and then `suffix`. */
bool us_build_id_path(char path[PATH_MAX], const struct us_build_id *id, const char *suffix);
/* The length of a recorded path without the kernel's " (deleted)". */
size_t us_undeleted_length(const char *path);
/* Whether a package manager owns the path. It replaces files, and never writes into one. */
bool us_is_packaged(const char *path);
/* Whether this can be the file of an object with that key. */
bool us_binary_fits(const struct us_elf *elf, const struct us_object_key *key);

#endif
