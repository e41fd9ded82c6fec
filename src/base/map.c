#include "base/map.h"

#include "base/table.h"

#include <stdlib.h>
#include <string.h>

uint64_t us_hash_bytes(const void *bytes, size_t size)
{
    const unsigned char *at = bytes;
    uint64_t hash = size;
    uint64_t words[2];
    for (; size >= sizeof words; size -= sizeof words, at += sizeof words) {
        memcpy(words, at, sizeof words);
        hash = us_hash_pair(hash ^ words[0], words[1]);
    }
    words[0] = words[1] = 0;
    if (size)
        memcpy(words, at, size);
    return us_hash_pair(hash ^ words[0], words[1]);
}

static struct us_map_slot *probe(const struct us_map *map, uint64_t first, uint64_t second)
{
    for (size_t index = (size_t)us_hash_pair(first, second);; index++) {
        struct us_map_slot *slot = &map->slots[index & (map->capacity - 1)];
        if (!slot->used || (slot->first == first && slot->second == second))
            return slot;
    }
}

static bool grow(struct us_map *map)
{
    struct us_map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    grown.slots = us_table_alloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].used)
            *probe(&grown, map->slots[i].first, map->slots[i].second) = map->slots[i];
    free(map->slots);
    *map = grown;
    return true;
}

uint32_t us_map_get(const struct us_map *map, uint64_t first, uint64_t second)
{
    const struct us_map_slot *slot = map->capacity ? probe(map, first, second) : NULL;
    return slot && slot->used ? slot->value : US_NONE;
}

uint32_t *us_map_at(struct us_map *map, uint64_t first, uint64_t second)
{
    if (map->count >= map->capacity / 4 * 3 && !grow(map))
        return NULL;
    struct us_map_slot *slot = probe(map, first, second);
    if (!slot->used) {
        *slot = (struct us_map_slot){first, second, US_NONE, true};
        map->count++;
    }
    return &slot->value;
}

void us_map_free(struct us_map *map)
{
    free(map->slots);
    *map = (struct us_map){0};
}
