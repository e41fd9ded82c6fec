#include "analysis/paths.h"

static bool begin(struct us_paths *paths)
{
    *paths = (struct us_paths){0};
    return us_trie_init(&paths->trie) && us_vec_push(&paths->costs, (struct us_costs){0});
}

static uint32_t extend(struct us_paths *paths, uint32_t path, uint32_t function)
{
    path = us_trie_child(&paths->trie, path, function);
    if (path == paths->costs.count && !us_vec_push(&paths->costs, (struct us_costs){0}))
        return US_NONE;
    return path;
}

bool us_paths_down(struct us_paths *paths, const struct us_calltree *tree,
                   const struct us_costs *costs, const bool *starts)
{
    /* For each node of the tree; the root where no path has begun. */
    uint32_t *places = calloc(tree->trie.nodes.count, sizeof *places);
    bool built = begin(paths) && places;
    for (uint32_t node = US_TRIE_ROOT + 1; built && node < tree->trie.nodes.count; node++) {
        uint32_t function = us_calltree_site(tree, node)->function;
        uint32_t above = places[tree->trie.nodes.items[node].parent];
        if (above == US_TRIE_ROOT && starts && !starts[function])
            continue;
        places[node] = extend(paths, above, function);
        built = places[node] != US_NONE;
        if (built)
            us_cost_add(&paths->costs.items[places[node]].self, costs[node].self);
    }
    free(places);
    if (built)
        us_trie_add_up(&paths->trie, paths->costs.items);
    return built && us_trie_sort(&paths->trie, paths->costs.items);
}

/* Some samples on their way from a node to the root. */
struct climber {
    uint32_t node, path;
    struct us_cost cost;
};

static size_t place_climbers(struct climber *climbers, const struct us_calltree *tree,
                             const struct us_costs *costs, const bool *starts)
{
    size_t count = 0;
    uint32_t closed;
    for (uint32_t node = us_trie_next(&tree->trie, US_TRIE_ROOT, true, &closed); node != US_NONE;) {
        bool begins =
            starts ? starts[us_calltree_site(tree, node)->function] : costs[node].self.samples != 0;
        if (begins)
            climbers[count++] =
                (struct climber){node, US_TRIE_ROOT, starts ? costs[node].total : costs[node].self};
        node = us_trie_next(&tree->trie, node, !(starts && begins), &closed);
    }
    return count;
}

bool us_paths_up(struct us_paths *paths, const struct us_calltree *tree,
                 const struct us_costs *costs, const bool *starts, double least_weight)
{
    struct climber *climbers = calloc(tree->trie.nodes.count, sizeof *climbers);
    bool built = begin(paths) && climbers;
    /* A level at a time, so that a path's weight is known before it is followed. */
    for (size_t count = built ? place_climbers(climbers, tree, costs, starts) : 0; count;) {
        for (struct climber *at = climbers; built && at < climbers + count; at++) {
            at->path = extend(paths, at->path, us_calltree_site(tree, at->node)->function);
            at->node = tree->trie.nodes.items[at->node].parent;
            built = at->path != US_NONE;
            if (built)
                us_cost_add(&paths->costs.items[at->path].total, at->cost);
        }
        size_t kept = 0;
        for (size_t i = 0; built && i < count; i++)
            if (climbers[i].node != US_TRIE_ROOT &&
                (double)paths->costs.items[climbers[i].path].total.weight >= least_weight)
                climbers[kept++] = climbers[i];
        count = kept;
    }
    free(climbers);
    return built && us_trie_sort(&paths->trie, paths->costs.items);
}

void us_paths_free(struct us_paths *paths)
{
    us_trie_free(&paths->trie);
    us_vec_free(&paths->costs);
}
