/* The mappings of an address space at one moment: a persistent tree. A change copies only the path
 * that others still hold, so a fork or a queued sample keeps its view for the price of a reference.
 * One thread changes and counts; any thread may search a tree that is held. Null is empty. */
#ifndef US_PROCESS_MAPS_H
#define US_PROCESS_MAPS_H

#include "base/arena.h"
#include "base/vec.h"
#include "process/mapping.h"

struct us_maps;

/* Where the nodes and mappings of all trees live. Start it zeroed, with a random `seed`. */
struct us_maps_pool {
    struct us_arena arena;
    struct us_maps *spare;
    size_t spare_count;
    uint64_t seed, mappings_made;
    bool reuses_mappings; /* once nothing holds them */
    US_VEC(struct us_mapping *) spare_mappings;
};

void us_maps_pool_free(struct us_maps_pool *pool);

/* Zeroed but for its serial, and not yet held; null when memory runs out. Trees hold their
 * mappings. */
struct us_mapping *us_mapping_create(struct us_maps_pool *pool);
/* These two take null. */
struct us_mapping *us_mapping_retain(struct us_mapping *mapping);
void us_mapping_release(struct us_maps_pool *pool, struct us_mapping *mapping);

struct us_maps *us_maps_retain(struct us_maps *maps);
void us_maps_release(struct us_maps_pool *pool, struct us_maps *maps);

/* Replaces whatever lies in [start, end) with `mapping`, or with nothing if that is null. False
 * when memory runs out; the tree is then unchanged. */
bool us_maps_replace(struct us_maps_pool *pool, struct us_maps **maps, uint64_t start, uint64_t end,
                     struct us_mapping *mapping);

struct us_mapping *us_maps_find(const struct us_maps *maps, uint64_t address);

#endif
