/* The finished files of a recording that goes on. They are named as perf names them, PATH.TIME, and
 * the oldest are deleted to stay within the caps. Files of other runs are left alone. */
#ifndef US_RECORD_ROTATED_FILES_H
#define US_RECORD_ROTATED_FILES_H

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

struct us_rotated_file {
    char *path;
    uint64_t size;
};

/* Zeroed but for the first three fields to begin with. A cap of zero is none. */
struct us_rotated_files {
    const char *path;
    uint64_t max_files, max_bytes;
    US_VEC(struct us_rotated_file) files; /* oldest first */
    uint64_t bytes, last_stamp;
};

/* For a file that ends at `time`, in nanoseconds since 1970: a name that is free and later than the
 * last, for the caller to free. Null without memory. */
char *us_rotated_files_name(struct us_rotated_files *files, uint64_t time);
/* Takes over a path from above, now a finished file. False when memory runs out. */
bool us_rotated_files_add(struct us_rotated_files *files, char *path, uint64_t size);
/* Deletes the oldest until the caps hold, with `more` bytes besides. The newest always stays. */
void us_rotated_files_prune(struct us_rotated_files *files, uint64_t more);
void us_rotated_files_free(struct us_rotated_files *files);

#endif
