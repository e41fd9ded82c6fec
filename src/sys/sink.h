/* Buffered output. A failure sticks and is reported by us_sink_commit(), so writers need not check
 * each call. A regular file appears whole or not at all. */
#ifndef US_SYS_SINK_H
#define US_SYS_SINK_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct us_sink {
    char *buffer;
    size_t used, capacity;
    int fd;           /* -1 when everything stays in `buffer` */
    int system_error; /* the first errno, or zero */
    char *path, *temporary_path;
    bool unnamed;
};

/* "-" is standard output. */
bool us_sink_open(struct us_sink *sink, const char *path, struct us_error *error);
/* A sink whose bytes are buffer[0..used), unless system_error is set. */
void us_sink_open_memory(struct us_sink *sink);
/* Flushes, gives the file its name and frees the sink. */
bool us_sink_commit(struct us_sink *sink, struct us_error *error);
/* Commits if `written`. Otherwise a file is discarded, a stream gets what was written before the
 * failure, and `error` is left alone. */
bool us_sink_finish(struct us_sink *sink, bool written, struct us_error *error);
/* Frees the sink and leaves no file. Harmless after a commit. */
void us_sink_discard(struct us_sink *sink);

void us_put_slowly(struct us_sink *sink, const void *bytes, size_t size);

static inline void us_put_bytes(struct us_sink *sink, const void *bytes, size_t size)
{
    if (size >= sink->capacity - sink->used) {
        us_put_slowly(sink, bytes, size);
        return;
    }
    memcpy(sink->buffer + sink->used, bytes, size);
    sink->used += size;
}

static inline void us_put(struct us_sink *sink, const char *text)
{
    us_put_bytes(sink, text, strlen(text));
}

static inline void us_put_char(struct us_sink *sink, char character)
{
    us_put_bytes(sink, &character, 1);
}

void us_put_decimal(struct us_sink *sink, uint64_t value);
/* Lower case, no prefix, padded on the left with spaces to `width` (at most 32). */
void us_put_hex(struct us_sink *sink, uint64_t value, unsigned width);
void us_put_format(struct us_sink *sink, const char *format, ...) US_PRINTF(2);

#endif
