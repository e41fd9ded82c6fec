#include "perfdata/feed.h"

#include "perfdata/format.h"

enum {
    HEAP_WINDOW = 512 << 10,
    /* Aligned, so that huge pages of the cache map at once. Each unmapping interrupts the workers.
     */
    MAPPED_WINDOW = 8 << 20,
};

void us_feed_clear(struct us_feed *feed)
{
    if (feed->chunk)
        us_chunk_release(feed->chunk);
    feed->chunk = NULL;
    feed->ahead = (struct us_bytes){0};
    feed->room = 0;
}

uint8_t *us_feed_make_room(struct us_feed *feed, size_t size)
{
    size_t kept = feed->ahead.size;
    if (feed->room >= size)
        return (uint8_t *)feed->ahead.data + kept;
    size_t capacity = kept + size < HEAP_WINDOW ? HEAP_WINDOW : kept + size;
    uint8_t *bytes;
    struct us_chunk *chunk = us_chunk_create(capacity, &bytes);
    if (!chunk)
        return NULL;
    if (kept)
        memcpy(bytes, feed->ahead.data, kept);
    us_feed_clear(feed);
    feed->chunk = chunk;
    feed->ahead = (struct us_bytes){bytes, kept};
    feed->room = capacity - kept;
    return bytes + kept;
}

static bool fill_from_stream(struct us_feed *feed, size_t size, struct us_error *error)
{
    for (size_t got = 1; got && feed->ahead.size < size;) {
        uint8_t *at = us_feed_make_room(feed, size - feed->ahead.size);
        if (!at)
            return us_fail_memory(error);
        if (!us_sequential_read(feed->stream, at, feed->room, &got, error))
            return false;
        us_feed_grow(feed, got);
    }
    return true;
}

static bool fill_from_file(struct us_feed *feed, size_t size, struct us_error *error)
{
    if (feed->offset + feed->ahead.size == feed->end)
        return true;
    size_t behind = feed->file->map ? (size_t)(feed->offset % MAPPED_WINDOW) : 0;
    size_t length = feed->file->map ? MAPPED_WINDOW + US_RECORD_MAX + 1 : HEAP_WINDOW;
    uint64_t start = feed->offset - behind;
    if (length < behind + size)
        length = behind + size;
    if (length > feed->end - start)
        length = (size_t)(feed->end - start);
    struct us_span span;
    us_feed_clear(feed);
    if (!us_seekable_load(feed->file, start, length, &span, error))
        return false;
    feed->chunk = span.chunk;
    feed->ahead = (struct us_bytes){span.bytes.data + behind, length - behind};
    return true;
}

bool us_feed_fill(struct us_feed *feed, size_t size, struct us_error *error)
{
    if (feed->ahead.size >= size)
        return true;
    return feed->file ? fill_from_file(feed, size, error) : fill_from_stream(feed, size, error);
}

bool us_feed_skip(struct us_feed *feed, uint64_t size, bool *whole, struct us_error *error)
{
    if (feed->file && size > feed->ahead.size) {
        *whole = size <= feed->end - feed->offset;
        feed->offset = *whole ? feed->offset + size : feed->end;
        us_feed_clear(feed);
        return true;
    }
    while (size) {
        if (!us_feed_fill(feed, 1, error))
            return false;
        size_t step = size < feed->ahead.size ? (size_t)size : feed->ahead.size;
        if (!step)
            break;
        us_feed_consume(feed, step);
        size -= step;
    }
    *whole = !size;
    return true;
}
