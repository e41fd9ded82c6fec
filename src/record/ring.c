#include "record/ring.h"

#include <sys/mman.h>
#include <unistd.h>

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

bool us_ring_map(struct us_ring *ring, int descriptor, size_t size)
{
    /* Were it not writable, the kernel would overwrite what we have yet to read. */
    uint8_t *pages =
        mmap(NULL, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (pages == MAP_FAILED)
        return false;
    *ring = (struct us_ring){.control = (void *)pages, .data = pages + page_size(), .size = size};
    return true;
}

void us_ring_unmap(struct us_ring *ring)
{
    if (ring->control)
        munmap(ring->control, page_size() + ring->size);
    ring->control = NULL;
}

/* Only the low bits of a position matter, and some 32-bit CPUs cannot move more at once. */
static unsigned long *low_word(void *position)
{
    bool is_second = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ && sizeof(long) < sizeof(uint64_t);
    return (unsigned long *)position + is_second;
}

void us_ring_refresh(struct us_ring *ring)
{
    ring->head = __atomic_load_n(low_word(&ring->control->data_head), __ATOMIC_ACQUIRE);
}

struct us_bytes us_ring_peek(const struct us_ring *ring, uint8_t scratch[US_RECORD_MAX])
{
    /* The kernel counts in longs, which wrap on a 32-bit one. */
    size_t unread = (uint32_t)(ring->head - ring->tail);
    if (unread < US_RECORD_HEADER_SIZE)
        return (struct us_bytes){0};
    /* Records are 8-byte aligned, so a header never wraps. */
    size_t offset = (size_t)ring->tail & (ring->size - 1);
    size_t size = us_load16(ring->data + offset + 6, US_HOST_BIG_ENDIAN);
    if (size < US_RECORD_HEADER_SIZE || size > unread || size % 8)
        return (struct us_bytes){0};
    size_t before_end = ring->size - offset;
    if (size <= before_end)
        return (struct us_bytes){ring->data + offset, size};
    memcpy(scratch, ring->data + offset, before_end);
    memcpy(scratch + before_end, ring->data, size - before_end);
    return (struct us_bytes){scratch, size};
}

void us_ring_consume(struct us_ring *ring, size_t size)
{
    ring->tail += size;
    __atomic_store_n(low_word(&ring->control->data_tail), (unsigned long)ring->tail,
                     __ATOMIC_RELEASE);
}
