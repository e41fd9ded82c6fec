#include "perfdata/read/window.h"

#include "source/format.h"

enum {
    HEAP_WINDOW = 512 << 10,
    /* Aligned, so that huge pages of the cache map at once. Each unmapping interrupts the workers.
     */
    MAPPED_WINDOW = 2 << 20,
};

void us_window_clear(struct us_window *window)
{
    if (window->chunk)
        us_chunk_release(window->chunk);
    window->chunk = NULL;
    window->ahead = (struct us_bytes){0};
    window->room = 0;
}

uint8_t *us_window_make_room(struct us_window *window, size_t size)
{
    size_t kept = window->ahead.size;
    if (window->room >= size)
        return (uint8_t *)window->ahead.data + kept;
    size_t capacity = kept + size < HEAP_WINDOW ? HEAP_WINDOW : kept + size;
    uint8_t *bytes;
    struct us_chunk *chunk = us_chunk_create(capacity, &bytes);
    if (!chunk)
        return NULL;
    if (kept)
        memcpy(bytes, window->ahead.data, kept);
    us_window_clear(window);
    window->chunk = chunk;
    window->ahead = (struct us_bytes){bytes, kept};
    window->room = capacity - kept;
    return bytes + kept;
}

static bool fill_from_stream(struct us_window *window, size_t size, struct us_error *error)
{
    for (size_t got = 1; got && window->ahead.size < size;) {
        uint8_t *at = us_window_make_room(window, size - window->ahead.size);
        if (!at)
            return us_fail_memory(error);
        if (!us_sequential_read(window->stream, at, window->room, &got, error))
            return false;
        us_window_grow(window, got);
    }
    return true;
}

static bool fill_from_file(struct us_window *window, size_t size, struct us_error *error)
{
    if (window->offset + window->ahead.size == window->end)
        return true;
    size_t behind = window->file->map ? (size_t)(window->offset % MAPPED_WINDOW) : 0;
    size_t length = window->file->map ? MAPPED_WINDOW + US_RECORD_MAX + 1 : HEAP_WINDOW;
    uint64_t start = window->offset - behind;
    if (length < behind + size)
        length = behind + size;
    if (length > window->end - start)
        length = (size_t)(window->end - start);
    struct us_span span;
    us_window_clear(window);
    if (!us_seekable_load(window->file, start, length, &span, error))
        return false;
    window->chunk = span.chunk;
    window->ahead = (struct us_bytes){span.bytes.data + behind, length - behind};
    return true;
}

bool us_window_fill(struct us_window *window, size_t size, struct us_error *error)
{
    if (window->ahead.size >= size)
        return true;
    return window->file ? fill_from_file(window, size, error)
                        : fill_from_stream(window, size, error);
}

bool us_window_skip(struct us_window *window, uint64_t size, bool *whole, struct us_error *error)
{
    if (window->file && size > window->ahead.size) {
        *whole = size <= window->end - window->offset;
        window->offset = *whole ? window->offset + size : window->end;
        us_window_clear(window);
        return true;
    }
    while (size) {
        if (!us_window_fill(window, 1, error))
            return false;
        size_t step = size < window->ahead.size ? (size_t)size : window->ahead.size;
        if (!step)
            break;
        us_window_consume(window, step);
        size -= step;
    }
    *whole = !size;
    return true;
}
