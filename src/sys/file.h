/* Files that a recording names. Nothing here keeps a descriptor or opens a FIFO or a device. */
#ifndef US_SYS_FILE_H
#define US_SYS_FILE_H

#include "base/cursor.h"
#include "base/error.h"

#include <limits.h>
#include <sys/stat.h>

/* A zeroed file is empty, and so is one that failed to open. */
struct us_file {
    struct us_bytes bytes;
    enum { US_FILE_BORROWED, US_FILE_MAPPED, US_FILE_ALLOCATED } storage;
    uint64_t device, inode;
    int64_t changed;  /* ctime, in seconds */
    int64_t modified; /* mtime, in nanoseconds */
};

static inline int64_t us_modified(const struct stat *status)
{
    return (int64_t)((uint64_t)status->st_mtim.tv_sec * 1000000000 +
                     (uint64_t)status->st_mtim.tv_nsec);
}

/* These return false and set errno on failure. */

/* Maps a regular file. Under a `root`, neither ".." nor a symbolic link leads out of it. */
bool us_file_map(struct us_file *file, const char *root, const char *path);
/* A descriptor of a folder, found in the same way; or -1. */
int us_folder_open(const char *root, const char *path);
/* Maps a regular file, not a link, in an open folder. */
bool us_file_map_at(struct us_file *file, int folder, const char *path);
/* For paths that we or the user chose: also reads pipes and /proc, up to `limit` bytes. */
bool us_file_read(struct us_file *file, const char *path, size_t limit);
bool us_is_folder(const char *path);
bool us_is_readable(const char *path);
/* Formats a path; false when it is too long. */
bool us_path(char path[PATH_MAX], const char *format, ...) US_PRINTF(2);
/* Makes the folders that lead to `path`. */
bool us_make_parents(const char *path, unsigned mode);
bool us_write_all(int fd, struct us_bytes bytes);

void us_file_close(struct us_file *file);

const char *us_base_name(const char *path);
/* Drops empty and "." components and settles "..", giving a relative path that stays below. */
bool us_path_normalize(char result[PATH_MAX], const char *path);

#endif
