/* A window that slides over a file or a stream, so that each record lies whole in one chunk. */
#ifndef US_PERFDATA_READ_WINDOW_H
#define US_PERFDATA_READ_WINDOW_H

#include "perfdata/read/sequential.h"
#include "perfdata/seekable.h"

/* A zeroed one with `offset` set is empty. With neither a file nor a stream, its owner fills it. */
struct us_window {
    const struct us_seekable *file;
    uint64_t end; /* of the part of the file that is read */
    struct us_sequential *stream;

    struct us_chunk *chunk;
    struct us_bytes ahead; /* the bytes in the chunk from `offset` on */
    uint64_t offset;
    size_t room; /* unused bytes of the chunk after those */
};

/* Makes `ahead` hold at least `size` bytes, unless the input ends first. */
bool us_window_fill(struct us_window *window, size_t size, struct us_error *error);

/* `size` is at most that of `ahead`. */
static inline void us_window_consume(struct us_window *window, size_t size)
{
    window->ahead.data += size;
    window->ahead.size -= size;
    window->offset += size;
}

/* Passes over any number of bytes. `*whole` is false if the input ended first. */
bool us_window_skip(struct us_window *window, uint64_t size, bool *whole, struct us_error *error);
/* Where to write `room` more bytes, at least `size`; null when memory runs out. */
uint8_t *us_window_make_room(struct us_window *window, size_t size);

static inline void us_window_grow(struct us_window *window, size_t written)
{
    window->ahead.size += written;
    window->room -= written;
}

/* Lets go of the chunk. */
void us_window_clear(struct us_window *window);

#endif
