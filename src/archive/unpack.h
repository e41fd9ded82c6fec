/* An archive made by `unspool archive`, unpacked into a private temporary folder. */
#ifndef US_ARCHIVE_UNPACK_H
#define US_ARCHIVE_UNPACK_H

#include "object/object.h"

/* The entries of an archive, in their order. */
#define US_BUNDLE_MARK "unspool-archive" /* holds the version, in decimal */
#define US_BUNDLE_RECORDING "perf.data"  /* a file, or the folder of `perf record --threads` */
#define US_BUNDLE_ROOT "root"            /* the folder of us_store_files() */
enum { US_BUNDLE_VERSION = 1, US_BUNDLE_MAX_ENTRIES = 200000 };
#define US_BUNDLE_MAX_BYTES (UINT64_C(256) << 30)

struct us_bundle;

/* Succeeds with a null `*bundle` when `path` is anything but an archive, so that the caller goes on
 * to open it as a recording. Only regular files are looked at; "-" is standard input. */
bool us_bundle_open(const char *path, struct us_bundle **bundle, struct us_error *error);
const char *us_bundle_recording(const struct us_bundle *bundle);
/* Points a store at the bundle's files and nothing else, but for the user's kallsyms, vmlinux and
 * build-id folder. */
void us_bundle_store_options(const struct us_bundle *bundle, struct us_store_options *options);
/* Removes the folder. Call it after the store is destroyed. Takes null. */
void us_bundle_close(struct us_bundle *bundle);
/* The same for a handler of a fatal signal: it frees nothing and is async-signal-safe. */
void us_bundle_remove_files(const struct us_bundle *bundle);

#endif
