/* The new frames of a stack are appended in one run, so most nodes have their only child right
 * after them. Only the first node of a run is in the hash table. */
#include "profile/stack_tree.h"

#include "base/table.h"
#include "profile/gaps.h"
#include "profile/weave.h"
#include "sys/read_mostly.h"

enum { FIRST_BRANCHES = 1 << 10, TRAILS = 16 };

struct branch {
    uint32_t hash; /* of the path to the node */
    _Atomic uint32_t node_plus_one;
};

/* One frame of a stack that is being added. */
struct step {
    struct us_frame frame;
    uint32_t location, hash, node;
};

/* A thread's last stack, outermost frame first. Its next one mostly starts alike. */
struct trail {
    US_VEC(struct step) steps;
    uint64_t space_version;
    uint32_t pid;
};

struct worker {
    struct trail trails[TRAILS];
    US_VEC(uint32_t) locations;
    struct us_weaver weaver;
    struct us_gaps gaps;
    char padding[US_APART];
};

struct us_stack_tree {
    struct us_locations *locations;
    struct us_read_mostly lock;
    struct worker *workers;
    struct branch *branches;
    size_t mask;
    struct us_node *nodes;
    char padding[US_APART];

    /* The writer's. */
    size_t node_count, node_capacity, branch_count;
};

struct us_stack_tree *us_stack_tree_create(struct us_locations *locations, unsigned workers)
{
    struct us_stack_tree *tree = calloc(1, sizeof *tree);
    if (!tree)
        return NULL;
    tree->locations = locations;
    tree->workers = calloc(workers, sizeof *tree->workers);
    tree->branches = calloc(FIRST_BRANCHES, sizeof *tree->branches);
    tree->mask = FIRST_BRANCHES - 1;
    if (tree->workers && tree->branches && us_read_mostly_init(&tree->lock, workers))
        return tree;
    us_stack_tree_destroy(tree);
    return NULL;
}

void us_stack_tree_destroy(struct us_stack_tree *tree)
{
    if (!tree)
        return;
    for (size_t i = 0; i < tree->lock.readers && tree->workers; i++) {
        for (size_t j = 0; j < TRAILS; j++)
            us_vec_free(&tree->workers[i].trails[j].steps);
        us_vec_free(&tree->workers[i].locations);
        us_weaver_free(&tree->workers[i].weaver);
        us_gaps_free(&tree->workers[i].gaps);
    }
    us_read_mostly_free(&tree->lock);
    free(tree->workers);
    free(tree->branches);
    free(tree->nodes);
    free(tree);
}

static bool is_node(const struct us_node *node, uint32_t parent, const struct step *step)
{
    return node->location == step->location && node->parent == parent &&
           node->via == step->frame.via && node->kernel == step->frame.kernel;
}

static uint32_t find_child(const struct us_stack_tree *tree, uint32_t parent,
                           const struct step *step)
{
    const struct us_node *nodes = tree->nodes;
    if (parent != US_NONE && nodes[parent].next_is_child &&
        is_node(&nodes[parent + 1], parent, step))
        return parent + 1;
    for (size_t at = step->hash;; at++) {
        const struct branch *branch = &tree->branches[at & tree->mask];
        uint32_t node = atomic_load_explicit(&branch->node_plus_one, memory_order_acquire) - 1;
        if (node == US_NONE || (branch->hash == step->hash && is_node(&nodes[node], parent, step)))
            return node;
    }
}

/* Finds the nodes of the steps from `depth` on. Returns the depth of the first that has none. */
static size_t descend(const struct us_stack_tree *tree, struct step *steps, size_t depth,
                      size_t count)
{
    for (uint32_t node = depth ? steps[depth - 1].node : US_NONE; depth < count; depth++) {
        node = find_child(tree, node, &steps[depth]);
        if (node == US_NONE)
            break;
        steps[depth].node = node;
    }
    return depth;
}

static void put_branch(struct branch *branches, size_t mask, uint32_t hash, uint32_t node)
{
    size_t at = hash & mask;
    while (atomic_load_explicit(&branches[at].node_plus_one, memory_order_relaxed))
        at = (at + 1) & mask;
    branches[at].hash = hash;
    atomic_store_explicit(&branches[at].node_plus_one, node + 1, memory_order_release);
}

static bool grow_branches(struct us_stack_tree *tree)
{
    size_t mask = tree->mask * 2 + 1;
    struct branch *old = tree->branches, *branches = us_table_alloc(mask + 1, sizeof *branches);
    if (!branches)
        return false;
    for (size_t i = 0; i <= tree->mask; i++) {
        uint32_t node = atomic_load_explicit(&old[i].node_plus_one, memory_order_relaxed) - 1;
        if (node != US_NONE)
            put_branch(branches, mask, old[i].hash, node);
    }
    us_exclude_readers(&tree->lock);
    tree->branches = branches;
    tree->mask = mask;
    us_admit_readers(&tree->lock);
    free(old);
    return true;
}

static bool grow_nodes(struct us_stack_tree *tree, size_t wanted)
{
    us_exclude_readers(&tree->lock);
    bool grown = us_vec_grow(&tree->nodes, &tree->node_capacity, wanted, sizeof *tree->nodes);
    us_admit_readers(&tree->lock);
    return grown;
}

static bool append(struct us_stack_tree *tree, struct step *steps, size_t first, size_t count)
{
    size_t wanted = tree->node_count + count - first;
    if (wanted >= US_NONE || (wanted > tree->node_capacity && !grow_nodes(tree, wanted)) ||
        (tree->branch_count > tree->mask / 2 && !grow_branches(tree)))
        return false;
    uint32_t parent = first ? steps[first - 1].node : US_NONE;
    for (struct step *step = steps + first; step < steps + count; step++) {
        tree->nodes[tree->node_count] = (struct us_node){
            parent, step->location, step->frame.via, step->frame.kernel, step + 1 < steps + count};
        parent = step->node = (uint32_t)tree->node_count++;
    }
    put_branch(tree->branches, tree->mask, steps[first].hash, steps[first].node);
    tree->branch_count++;
    return true;
}

/* The steps before `known` have their nodes, and the rest their locations. */
static bool intern(struct us_stack_tree *tree, unsigned worker, struct step *steps, size_t known,
                   size_t count, uint32_t *innermost)
{
    if (known < count) {
        us_start_reading(&tree->lock, worker);
        /* A path's hash needs no lookup, so all of its branches can be on their way from memory. */
        uint64_t hash = known ? steps[known - 1].hash : 0;
        for (struct step *step = steps + known; step < steps + count; step++) {
            hash = (hash << 32 ^ hash ^ ((uint64_t)step->location << 4 | step->frame.via)) *
                       0x9e3779b97f4a7c15U >>
                   32;
            step->hash = (uint32_t)hash;
            __builtin_prefetch(&tree->branches[step->hash & tree->mask]);
        }
        known = descend(tree, steps, known, count);
        us_stop_reading(&tree->lock, worker);
    }
    if (known < count) {
        us_start_writing(&tree->lock);
        known = descend(tree, steps, known, count);
        bool added = known == count || append(tree, steps, known, count);
        us_stop_writing(&tree->lock);
        if (!added)
            return false;
    }
    *innermost = count ? steps[count - 1].node : US_NONE;
    return true;
}

static bool same_frame(const struct us_frame *left, const struct us_frame *right)
{
    _Static_assert(offsetof(struct us_frame, stack_offset) == 8 + sizeof(void *) + 4, "no padding");
    return memcmp(left, right, offsetof(struct us_frame, stack_offset)) == 0;
}

/* How many of the sample's outer frames the trail has. */
static size_t follow(const struct trail *trail, const struct us_sample *sample)
{
    if (trail->pid != sample->fields.pid || trail->space_version != sample->space_version)
        return 0;
    size_t count = sample->frame_count, shared = 0;
    size_t most = trail->steps.count < count ? trail->steps.count : count;
    while (shared < most &&
           same_frame(&trail->steps.items[shared].frame, &sample->frames[count - 1 - shared]))
        shared++;
    return shared;
}

/* Uses the trail for room, and leaves it empty. */
static bool add_woven(struct us_stack_tree *tree, unsigned worker, struct trail *trail,
                      uint32_t *innermost)
{
    const struct us_weaver *weaver = &tree->workers[worker].weaver;
    size_t count = weaver->frames.count;
    trail->steps.count = 0;
    if (!us_vec_reserve(&trail->steps, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct us_woven_frame frame = weaver->frames.items[i];
        trail->steps.items[count - 1 - i] = (struct step){
            .frame = {.via = frame.via, .kernel = frame.kernel}, .location = frame.location};
    }
    return intern(tree, worker, trail->steps.items, 0, count, innermost);
}

bool us_stack_tree_add(struct us_stack_tree *tree, unsigned worker, const struct us_sample *sample,
                       uint32_t *innermost)
{
    struct worker *own = &tree->workers[worker];
    struct trail *trail = &own->trails[sample->fields.tid % TRAILS];
    struct us_stored_frames interpreted;
    if (us_sample_interpreted(sample, &interpreted) && interpreted.count)
        return us_weave(&own->weaver, tree->locations, worker, sample, &interpreted) &&
               add_woven(tree, worker, trail, innermost);
    struct us_sample filled;
    if (sample->caller_missing) {
        filled = *sample;
        if (!us_fill_gaps(&own->gaps, &filled))
            return false;
        sample = &filled;
    }
    size_t count = sample->frame_count, shared = follow(trail, sample), lasting = count;
    trail->steps.count = 0;
    if (!us_vec_reserve(&own->locations, count) || !us_vec_reserve(&trail->steps, count) ||
        !us_locate(tree->locations, worker, sample->frames, count - shared, sample->fields.time,
                   own->locations.items))
        return false;
    for (size_t at = 0, depth = count; depth-- > shared; at++) {
        trail->steps.items[depth].frame = sample->frames[at];
        trail->steps.items[depth].location = own->locations.items[at];
        /* The trail stops at generated code, which can change under one address. */
        if (us_frame_is_generated(&sample->frames[at]))
            lasting = depth;
    }
    if (!intern(tree, worker, trail->steps.items, shared, count, innermost))
        return false;
    trail->steps.count = lasting;
    trail->pid = sample->fields.pid;
    trail->space_version = sample->space_version;
    return true;
}

bool us_stack_tree_add_path(struct us_stack_tree *tree, const struct us_node *path, size_t count,
                            uint32_t *innermost)
{
    struct trail *trail = &tree->workers[0].trails[0];
    trail->steps.count = 0;
    if (!us_vec_reserve(&trail->steps, count))
        return false;
    for (size_t i = 0; i < count; i++)
        trail->steps.items[count - 1 - i] =
            (struct step){{.via = path[i].via, .kernel = path[i].kernel}, path[i].location, 0, 0};
    return intern(tree, 0, trail->steps.items, 0, count, innermost);
}

struct us_nodes us_stack_tree_nodes(const struct us_stack_tree *tree)
{
    return (struct us_nodes){tree->nodes, tree->node_count};
}
