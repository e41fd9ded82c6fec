/* A hash map from a pair of u64 to a u32, usually an index into a vector. A zeroed map is empty.
 * Nothing is removed, and nothing iterates, so no output depends on the order of the slots. */
#ifndef US_BASE_MAP_H
#define US_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define US_NONE UINT32_MAX

struct us_map_slot {
    uint64_t first, second;
    uint32_t value;
    bool used;
};

struct us_map {
    struct us_map_slot *slots;
    size_t count, capacity;
};

static inline uint64_t us_hash_pair(uint64_t first, uint64_t second)
{
    uint64_t hash = first * 0x9e3779b97f4a7c15U;
    hash = ((hash ^ hash >> 32) + second) * 0xd6e8feb86659fd93U;
    return hash ^ hash >> 32;
}

uint64_t us_hash_bytes(const void *bytes, size_t size);

/* Starts loading the slot that a lookup of this key will need. */
static inline void us_map_prefetch(const struct us_map *map, uint64_t first, uint64_t second)
{
    if (map->capacity)
        __builtin_prefetch(&map->slots[us_hash_pair(first, second) & (map->capacity - 1)]);
}

/* US_NONE when the key is absent. */
uint32_t us_map_get(const struct us_map *map, uint64_t first, uint64_t second);
/* The key's value, created as US_NONE when absent; null when memory runs out. The pointer holds
 * until the next call on this map. */
uint32_t *us_map_at(struct us_map *map, uint64_t first, uint64_t second);
void us_map_free(struct us_map *map);

#endif
