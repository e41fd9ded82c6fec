/* Files that a recording names. Nothing here opens a FIFO or a device unasked. */
#ifndef US_SYS_FILE_H
#define US_SYS_FILE_H

#include "base/cursor.h"
#include "base/error.h"

#include <limits.h>
#include <sys/stat.h>

/* Times are in nanoseconds since 1970. `born` and `generation` are zero when unknown. */
struct us_file_facts {
    uint64_t device, inode, size;
    int64_t born, modified, changed;
    uint32_t generation, owner, mode, links;
};

/* A zeroed file is empty, and so is one that failed to open. */
struct us_file {
    struct us_bytes bytes;
    enum { US_FILE_BORROWED, US_FILE_MAPPED, US_FILE_ANONYMOUS, US_FILE_ALLOCATED } storage;
    struct us_file_facts facts;
};

/* A file's time, since the epoch. Absurd ones are clamped. */
int64_t us_file_nanoseconds(int64_t seconds, int64_t rest);

/* These return false and set errno on failure. */

/* A descriptor of a regular file, or -1. Under a `root`, neither ".." nor a symbolic link leads out
 * of it. */
int us_file_open(const char *root, const char *path);
/* The same for a folder. */
int us_folder_open(const char *root, const char *path);
/* The same for a regular file, not a link, in an open folder or AT_FDCWD. */
int us_file_open_at(int folder, const char *path);

bool us_file_examine(struct us_file_facts *facts, int fd);
bool us_file_map_open(struct us_file *file, int fd);
/* Reads it into memory, where neither rewriting nor deleting it matters. */
bool us_file_copy_open(struct us_file *file, int fd);
/* These two open the file as above, and close it again. */
bool us_file_map(struct us_file *file, const char *root, const char *path);
bool us_path_examine(struct us_file_facts *facts, const char *root, const char *path);
/* For paths that we or the user chose: also reads pipes and /proc. Past `limit`, EFBIG. */
bool us_file_read(struct us_file *file, const char *path, size_t limit);
bool us_is_folder(const char *path);
bool us_is_readable(const char *path);
/* Formats a path; false when it is too long. */
bool us_path(char path[PATH_MAX], const char *format, ...) US_PRINTF(2);
/* Makes the folders that lead to `path`. */
bool us_make_parents(const char *path, unsigned mode);
bool us_write_all(int fd, struct us_bytes bytes);

/* Gives back the memory of a part that was read once. It stays readable. */
void us_file_page_out(const struct us_file *file, struct us_bytes part);
void us_file_close(struct us_file *file);

const char *us_base_name(const char *path);
/* Drops empty and "." components and settles "..", giving a relative path that stays below. */
bool us_path_normalize(char result[PATH_MAX], const char *path);

#endif
