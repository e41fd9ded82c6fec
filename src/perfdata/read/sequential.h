/* Bytes in sequence from a pipe or a file, which gzip, zstd or xz may have compressed whole. */
#ifndef US_PERFDATA_READ_SEQUENTIAL_H
#define US_PERFDATA_READ_SEQUENTIAL_H

#include "base/cursor.h"
#include "base/error.h"

struct us_sequential;

bool us_is_compressed(struct us_bytes start);

/* Waits for the first bytes. `fd` stays the caller's. */
struct us_sequential *us_sequential_open(int fd, const char *name, struct us_error *error);
void us_sequential_close(struct us_sequential *stream);
/* Reads at least one byte; `*got` is zero at the end. */
bool us_sequential_read(struct us_sequential *stream, uint8_t *buffer, size_t size, size_t *got,
                        struct us_error *error);
/* True if the writer sends nothing for so long. */
bool us_sequential_is_idle(const struct us_sequential *stream, int milliseconds);
/* True once the compressed bytes have ended too early. */
bool us_sequential_was_cut(const struct us_sequential *stream);
/* For the callers of decompressors: fails past the limit on expansion. */
bool us_check_expansion(const char *name, uint64_t compressed, uint64_t expanded,
                        struct us_error *error);

#endif
