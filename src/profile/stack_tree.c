#include "profile/stack_tree.h"

#include "base/table.h"

enum { FIRST_BRANCHES = 1 << 10 };

struct us_branch {
    uint32_t hash, node_plus_one;
};

struct us_trail_step {
    struct us_frame frame;
    uint32_t node, hash;
};

static bool is_node(const struct us_node *known, struct us_node node)
{
    return known->parent == node.parent && known->location == node.location &&
           known->via == node.via && known->kernel == node.kernel;
}

static bool make_room(struct us_stack_tree *tree, size_t more)
{
    size_t capacity = tree->branch_capacity ? tree->branch_capacity : FIRST_BRANCHES;
    while (capacity / 2 < tree->branch_count + more)
        capacity *= 2;
    if (capacity == tree->branch_capacity)
        return true;
    struct us_branch *branches = us_table_alloc(capacity, sizeof *branches);
    if (!branches)
        return false;
    for (size_t i = 0; i < tree->branch_capacity; i++) {
        if (!tree->branches[i].node_plus_one)
            continue;
        size_t at = tree->branches[i].hash;
        while (branches[at & (capacity - 1)].node_plus_one)
            at++;
        branches[at & (capacity - 1)] = tree->branches[i];
    }
    free(tree->branches);
    tree->branches = branches;
    tree->branch_capacity = capacity;
    return true;
}

/* There must be room for a node and a branch. */
static uint32_t find_node(struct us_stack_tree *tree, struct us_node node, uint32_t hash)
{
    struct us_node *nodes = tree->nodes->items;
    uint32_t next = node.parent + 1, added = (uint32_t)tree->nodes->count;
    if (next != added) {
        if (is_node(&nodes[next], node))
            return next;
        struct us_branch *branch;
        for (size_t at = hash;
             (branch = &tree->branches[at & (tree->branch_capacity - 1)])->node_plus_one; at++)
            if (branch->hash == hash && is_node(&nodes[branch->node_plus_one - 1], node))
                return branch->node_plus_one - 1;
        *branch = (struct us_branch){hash, added + 1};
        tree->branch_count++;
    }
    nodes[tree->nodes->count++] = node;
    return added;
}

static bool same_frame(const struct us_frame *left, const struct us_frame *right)
{
    _Static_assert(offsetof(struct us_frame, stack_offset) == 8 + sizeof(void *) + 4, "no padding");
    return memcmp(left, right, offsetof(struct us_frame, stack_offset)) == 0;
}

bool us_stack_tree_add(struct us_stack_tree *tree, uint32_t thread, const struct us_sample *sample,
                       uint32_t *innermost)
{
    size_t count = sample->frame_count, trail = thread % US_TRAILS;
    if (tree->nodes->count + count >= US_NONE || !make_room(tree, count) ||
        !us_vec_reserve(tree->nodes, tree->nodes->count + count) ||
        !us_vec_reserve(&tree->locations, count) || !us_vec_reserve(&tree->trails[trail], count))
        return false;
    struct us_trail_step *steps = tree->trails[trail].items;
    const struct us_frame *frames = sample->frames;
    size_t shared = 0,
           lasting = tree->trails[trail].count < count ? tree->trails[trail].count : count;
    while (shared < lasting && same_frame(&steps[shared].frame, &frames[count - 1 - shared]))
        shared++;
    uint32_t *locations = tree->locations.items;
    if (!us_names_locate_all(tree->names, frames, count - shared, sample->fields.time, locations))
        return false;

    /* A path's hash needs no lookup, so all of its branches can be on their way from memory. */
    uint32_t hash = shared ? steps[shared - 1].hash : 0;
    for (size_t depth = shared, at = count - shared; at--; depth++) {
        hash = (uint32_t)us_hash_pair((uint64_t)locations[at] << 8 | frames[at].via, hash);
        steps[depth] = (struct us_trail_step){frames[at], US_NONE, hash};
        __builtin_prefetch(&tree->branches[hash & (tree->branch_capacity - 1)]);
    }
    uint32_t node = shared ? steps[shared - 1].node : US_NONE;
    lasting = count;
    for (size_t depth = shared, at = count - shared; at--; depth++) {
        steps[depth].node = node = find_node(
            tree, (struct us_node){node, locations[at], frames[at].via, frames[at].kernel},
            steps[depth].hash);
        /* The trail stops at generated code, which can change under one address. */
        if (us_frame_is_generated(&frames[at]) && depth < lasting)
            lasting = depth;
    }
    tree->trails[trail].count = lasting;
    *innermost = node;
    return true;
}

void us_stack_tree_free(struct us_stack_tree *tree)
{
    free(tree->branches);
    for (size_t i = 0; i < US_TRAILS; i++)
        us_vec_free(&tree->trails[i]);
    us_vec_free(&tree->locations);
}
