/* A tree in which the children of a node have distinct keys, with costs that add up towards the
 * root. Nothing here recurses: stacks can be very deep. */
#ifndef US_PROFILE_TRIE_H
#define US_PROFILE_TRIE_H

#include "base/map.h"
#include "base/vec.h"

/* A parent's number is lower than its children's. Absent links are US_NONE. */
struct us_trie_node {
    uint32_t parent, first_child, next_sibling;
    uint32_t key;
};

enum { US_TRIE_ROOT = 0 };

struct us_trie {
    US_VEC(struct us_trie_node) nodes;
    struct us_map later_children; /* most nodes have only their first */
};

struct us_cost {
    uint64_t samples, weight;
};

struct us_costs {
    struct us_cost self, total;
};

static inline void us_cost_add(struct us_cost *sum, struct us_cost cost)
{
    sum->samples += cost.samples;
    sum->weight += cost.weight;
}

/* Makes the root, whose key is US_NONE. False when memory runs out. */
bool us_trie_init(struct us_trie *trie);
void us_trie_free(struct us_trie *trie);

/* Finds or adds a child. US_NONE when memory runs out, or when `parent` is US_NONE. */
uint32_t us_trie_child(struct us_trie *trie, uint32_t parent, uint32_t key);

/* The node after `node` when parents come before their children; US_NONE after the last. With
 * `descend` false it skips the children. `closed` counts the nodes that the step leaves for good:
 * `node`, then its ancestors. */
uint32_t us_trie_next(const struct us_trie *trie, uint32_t node, bool descend, uint32_t *closed);

/* Orders all siblings, the heaviest first. Add no child after this. False when memory runs out. */
bool us_trie_sort(struct us_trie *trie, const struct us_costs *costs);

/* Fills in each node's total from the self costs. */
void us_trie_add_up(const struct us_trie *trie, struct us_costs *costs);

/* The costs of `group_count` groups of nodes, to be freed; null when memory runs out. A stack
 * counts once towards a total, however often it passes through the group. A node whose group is
 * US_NONE gives its self cost to its nearest ancestor that has one. */
struct us_costs *us_trie_group(const struct us_trie *trie, const struct us_costs *costs,
                               const uint32_t *groups, size_t group_count);

#endif
