/* libarchive, loaded only when an archive is read or written: with its own dependencies it would
 * take longer to link at every start than a small recording takes to read. */
#ifndef US_ARCHIVE_TAR_H
#define US_ARCHIVE_TAR_H

#include "base/error.h"

#define US_NO_ARCHIVES "this build has no support for archives (UNSPOOL_ARCHIVES is off)"

#ifdef UNSPOOL_ARCHIVES

#include <archive.h>
#include <archive_entry.h>

/* clang-format off */
#define US_TAR_FUNCTIONS(X) \
    X(error_string) X(free) \
    X(entry_new) X(entry_free) X(entry_pathname) X(entry_hardlink) X(entry_filetype) X(entry_size) \
    X(entry_set_pathname) X(entry_set_mode) X(entry_set_size) \
    X(read_new) X(read_support_filter_zstd) X(read_support_format_tar) X(read_open_fd) \
    X(read_next_header) X(read_data) \
    X(write_new) X(write_add_filter_zstd) X(write_set_format_gnutar) \
    X(write_set_bytes_in_last_block) X(write_open) X(write_header) X(write_data) X(write_close)
/* clang-format on */

struct us_tar {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a member's name */
#define US_TAR_MEMBER(name) __typeof__(archive_##name) *name;
    US_TAR_FUNCTIONS(US_TAR_MEMBER)
};

bool us_tar_load(struct us_tar *tar, struct us_error *error);
/* Fails with the archive's last error, after `doing` and `name`. */
bool us_tar_fail(const struct us_tar *tar, struct archive *archive, const char *doing,
                 const char *name, struct us_error *error);

#endif
#endif
