#include "process/maps.h"

#include "base/map.h"

/* A change copies at most a few root-to-leaf paths. With priorities that the recording cannot
 * predict, the odds of a treap that deep are nil, so reserving this many makes changes infallible.
 */
enum { NODES_FOR_ONE_CHANGE = 1024 };

struct us_maps {
    uint64_t start, end;
    struct us_maps *below, *above;
    struct us_mapping *mapping;
    uint32_t priority;
    uint32_t references;
};

void us_maps_pool_free(struct us_maps_pool *pool)
{
    us_arena_free(&pool->arena);
    us_vec_free(&pool->spare_mappings);
}

struct us_mapping *us_mapping_create(struct us_maps_pool *pool)
{
    struct us_mapping *mapping = pool->spare_mappings.count
                                     ? pool->spare_mappings.items[--pool->spare_mappings.count]
                                     : us_arena_alloc(&pool->arena, sizeof *mapping);
    if (mapping)
        *mapping = (struct us_mapping){.serial = ++pool->mappings_made};
    return mapping;
}

struct us_mapping *us_mapping_retain(struct us_mapping *mapping)
{
    if (mapping)
        mapping->references++;
    return mapping;
}

void us_mapping_release(struct us_maps_pool *pool, struct us_mapping *mapping)
{
    if (!mapping || --mapping->references || !pool->reuses_mappings)
        return;
    us_object_release(mapping->object);
    (void)us_vec_push(&pool->spare_mappings, mapping); /* failing that, it merely stays unused */
}

struct us_maps *us_maps_retain(struct us_maps *maps)
{
    if (maps)
        maps->references++;
    return maps;
}

static void put_spare(struct us_maps_pool *pool, struct us_maps *node)
{
    node->above = pool->spare;
    pool->spare = node;
    pool->spare_count++;
}

static struct us_maps *take_spare(struct us_maps_pool *pool)
{
    struct us_maps *node = pool->spare;
    pool->spare = node->above;
    pool->spare_count--;
    return node;
}

void us_maps_release(struct us_maps_pool *pool, struct us_maps *maps)
{
    if (!maps || --maps->references)
        return;
    us_maps_release(pool, maps->below);
    us_maps_release(pool, maps->above);
    us_mapping_release(pool, maps->mapping);
    put_spare(pool, maps);
}

/* Trades one reference to `node` for a node that may be changed. */
static struct us_maps *own(struct us_maps_pool *pool, struct us_maps *node)
{
    if (node->references == 1)
        return node;
    node->references--;
    struct us_maps *copy = take_spare(pool);
    *copy = *node;
    copy->references = 1;
    us_mapping_retain(copy->mapping);
    us_maps_retain(copy->below);
    us_maps_retain(copy->above);
    return copy;
}

/* Consumes `tree`. Mappings that start before `address` go to `below`. */
static void split(struct us_maps_pool *pool, struct us_maps *tree, uint64_t address,
                  struct us_maps **below, struct us_maps **above)
{
    while (tree) {
        tree = own(pool, tree);
        if (tree->start < address) {
            *below = tree;
            below = &tree->above;
            tree = tree->above;
        } else {
            *above = tree;
            above = &tree->below;
            tree = tree->below;
        }
    }
    *below = *above = NULL;
}

/* Consumes both. */
static struct us_maps *join(struct us_maps_pool *pool, struct us_maps *below, struct us_maps *above)
{
    if (!below || !above)
        return below ? below : above;
    if (below->priority > above->priority) {
        below = own(pool, below);
        below->above = join(pool, below->above, above);
        return below;
    }
    above = own(pool, above);
    above->below = join(pool, below, above->below);
    return above;
}

static struct us_maps *leaf(struct us_maps_pool *pool, struct us_mapping *mapping)
{
    if (!mapping)
        return NULL;
    struct us_maps *node = take_spare(pool);
    *node = (struct us_maps){.start = mapping->region.start,
                             .end = mapping->region.end,
                             .mapping = us_mapping_retain(mapping),
                             .priority = (uint32_t)us_hash_pair(pool->seed++, 0),
                             .references = 1};
    return node;
}

/* `node` is a leaf that overlaps nothing in the tree. */
static void insert(struct us_maps_pool *pool, struct us_maps **tree, struct us_maps *node)
{
    while (*tree && (*tree)->priority > node->priority) {
        *tree = own(pool, *tree);
        tree = node->start < (*tree)->start ? &(*tree)->below : &(*tree)->above;
    }
    split(pool, *tree, node->start, &node->below, &node->above);
    *tree = node;
}

static const struct us_maps *find_overlap(const struct us_maps *node, uint64_t first, uint64_t last)
{
    while (node && (last < node->start || first >= node->end))
        node = last < node->start ? node->below : node->above;
    return node;
}

struct us_mapping *us_maps_find(const struct us_maps *maps, uint64_t address)
{
    const struct us_maps *node = find_overlap(maps, address, address);
    return node ? node->mapping : NULL;
}

/* A worker may be resolving `whole` now, so only what never changes is copied. */
static struct us_mapping *piece(struct us_maps_pool *pool, const struct us_mapping *whole,
                                uint64_t start, uint64_t end)
{
    struct us_mapping *part = us_mapping_create(pool);
    if (!part)
        return NULL;
    part->region.start = start;
    part->region.end = end;
    part->file_offset = whole->file_offset + (start - whole->region.start);
    part->name = whole->name;
    part->object = us_object_retain(whole->object);
    part->file = whole->file;
    part->generated = whole->generated;
    return part;
}

static bool reserve(struct us_maps_pool *pool)
{
    while (pool->spare_count < NODES_FOR_ONE_CHANGE) {
        struct us_maps *node = us_arena_alloc(&pool->arena, sizeof *node);
        if (!node)
            return false;
        put_spare(pool, node);
    }
    return true;
}

bool us_maps_replace(struct us_maps_pool *pool, struct us_maps **maps, uint64_t start, uint64_t end,
                     struct us_mapping *mapping)
{
    if (start >= end)
        return true;
    if (!reserve(pool))
        return false;
    if (!find_overlap(*maps, start, end - 1)) {
        if (mapping)
            insert(pool, maps, leaf(pool, mapping));
        return true;
    }

    struct us_mapping *head = NULL;
    struct us_mapping *tail = NULL;
    const struct us_mapping *first = us_maps_find(*maps, start);
    const struct us_mapping *last = us_maps_find(*maps, end - 1);
    if (first && first->region.start < start) {
        head = piece(pool, first, first->region.start, start);
        if (!head)
            return false;
    }
    if (last && last->region.end > end) {
        tail = piece(pool, last, end, last->region.end);
        if (!tail)
            return false;
    }

    struct us_maps *below, *covered, *above;
    split(pool, *maps, head ? head->region.start : start, &below, &above);
    split(pool, above, end, &covered, &above);
    us_maps_release(pool, covered);
    below = join(pool, below, leaf(pool, head));
    above = join(pool, leaf(pool, tail), above);
    *maps = join(pool, join(pool, below, leaf(pool, mapping)), above);
    return true;
}
