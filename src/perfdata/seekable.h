/* Bytes from a file that can seek, mapped or copied. */
#ifndef US_PERFDATA_SEEKABLE_H
#define US_PERFDATA_SEEKABLE_H

#include "source/recording.h"

struct us_seekable {
    int fd;
    uint64_t size; /* when it was opened */
    bool map;
    const char *name;
};

/* Bytes, and one reference to the chunk that holds them. */
struct us_span {
    struct us_chunk *chunk;
    struct us_bytes bytes;
};

/* These take ranges within `size`, so to meet the end of the file is an error. */
bool us_seekable_read(const struct us_seekable *file, uint64_t offset, void *buffer, size_t size,
                      struct us_error *error);
bool us_seekable_load(const struct us_seekable *file, uint64_t offset, size_t size,
                      struct us_span *span, struct us_error *error);
/* False, with the message for it, if the file is shorter than it was. */
bool us_seekable_check_size(const struct us_seekable *file, struct us_error *error);

/* A private file without a name, in $TMPDIR. `name` is that of the recording which needs it. */
bool us_seekable_create_temporary(struct us_seekable *file, const char *name,
                                  struct us_error *error);
bool us_seekable_append(struct us_seekable *file, struct us_bytes bytes, struct us_error *error);
/* Gives the disk space of a range back, if the file system can. */
void us_seekable_discard(const struct us_seekable *file, uint64_t offset, size_t size);

/* Writes at the position of `fd`. False with errno set. */
bool us_write_bytes(int fd, struct us_bytes bytes);

#endif
