/* Bytes in sequence from a pipe or a file, which gzip, zstd or xz may have compressed whole. */
#ifndef US_PERFDATA_STREAM_H
#define US_PERFDATA_STREAM_H

#include "base/cursor.h"
#include "base/error.h"

struct us_stream;

bool us_is_compressed(struct us_bytes start);

/* Waits for the first bytes. `fd` stays the caller's. */
struct us_stream *us_stream_open(int fd, const char *name, struct us_error *error);
void us_stream_close(struct us_stream *stream);
/* Reads at least one byte; `*got` is zero at the end. */
bool us_stream_read(struct us_stream *stream, uint8_t *buffer, size_t size, size_t *got,
                    struct us_error *error);
/* True if the writer sends nothing for so long. */
bool us_stream_is_idle(const struct us_stream *stream, int milliseconds);
/* True once the compressed bytes have ended too early. */
bool us_stream_was_cut(const struct us_stream *stream);
/* For the callers of decompressors: fails past the limit on expansion. */
bool us_check_expansion(const char *name, uint64_t compressed, uint64_t expanded,
                        struct us_error *error);

#endif
