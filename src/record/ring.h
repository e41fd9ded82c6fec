/* A ring buffer that the kernel writes records into. */
#ifndef US_RECORD_RING_H
#define US_RECORD_RING_H

#include "base/cursor.h"
#include "source/format.h"

struct us_ring {
    struct perf_event_mmap_page *control; /* null until mapped */
    const uint8_t *data;
    size_t size; /* a power of two */
    uint64_t head, tail;
};

/* False with errno set. */
bool us_ring_map(struct us_ring *ring, int descriptor, size_t size);
void us_ring_unmap(struct us_ring *ring);

/* Takes note of how far the kernel has written. */
void us_ring_refresh(struct us_ring *ring);
/* The oldest record up to there, in place, or in `scratch` if it wraps. Empty when none is left. */
struct us_bytes us_ring_peek(const struct us_ring *ring, uint8_t scratch[US_RECORD_MAX]);
/* Gives that record's room back to the kernel. */
void us_ring_consume(struct us_ring *ring, size_t size);

#endif
