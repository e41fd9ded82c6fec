#include "profile/trie.h"

bool us_trie_init(struct us_trie *trie)
{
    *trie = (struct us_trie){0};
    return us_vec_push(&trie->nodes, (struct us_trie_node){US_NONE, US_NONE, US_NONE, US_NONE});
}

void us_trie_free(struct us_trie *trie)
{
    us_vec_free(&trie->nodes);
    us_map_free(&trie->later_children);
}

static uint32_t add_node(struct us_trie *trie, uint32_t parent, uint32_t sibling, uint32_t key)
{
    if (trie->nodes.count == US_NONE ||
        !us_vec_push(&trie->nodes, (struct us_trie_node){parent, US_NONE, sibling, key}))
        return US_NONE;
    return (uint32_t)trie->nodes.count - 1;
}

uint32_t us_trie_child(struct us_trie *trie, uint32_t parent, uint32_t key)
{
    if (parent == US_NONE)
        return US_NONE;
    uint32_t first = trie->nodes.items[parent].first_child;
    if (first == US_NONE) {
        first = add_node(trie, parent, US_NONE, key);
        return trie->nodes.items[parent].first_child = first;
    }
    if (trie->nodes.items[first].key == key)
        return first;
    uint32_t *child = us_map_at(&trie->later_children, parent, key);
    if (!child)
        return US_NONE;
    if (*child == US_NONE) {
        *child = add_node(trie, parent, trie->nodes.items[first].next_sibling, key);
        if (*child != US_NONE)
            trie->nodes.items[first].next_sibling = *child;
    }
    return *child;
}

uint32_t us_trie_next(const struct us_trie *trie, uint32_t node, bool descend, uint32_t *closed)
{
    const struct us_trie_node *nodes = trie->nodes.items;
    *closed = 0;
    if (descend && nodes[node].first_child != US_NONE)
        return nodes[node].first_child;
    for (; node != US_NONE; node = nodes[node].parent) {
        ++*closed;
        if (nodes[node].next_sibling != US_NONE)
            return nodes[node].next_sibling;
    }
    return US_NONE;
}

struct ranked {
    uint64_t weight;
    uint32_t node;
};

static int compare_ranked(const void *left_pointer, const void *right_pointer)
{
    const struct ranked *left = left_pointer, *right = right_pointer;
    if (left->weight != right->weight)
        return left->weight > right->weight ? -1 : 1;
    return (left->node > right->node) - (left->node < right->node);
}

bool us_trie_sort(struct us_trie *trie, const struct us_costs *costs)
{
    struct us_trie_node *nodes = trie->nodes.items;
    struct ranked *siblings = calloc(trie->nodes.count, sizeof *siblings);
    if (!siblings)
        return false;
    for (size_t parent = 0; parent < trie->nodes.count; parent++) {
        size_t count = 0;
        for (uint32_t at = nodes[parent].first_child; at != US_NONE; at = nodes[at].next_sibling)
            siblings[count++] = (struct ranked){costs[at].total.weight, at};
        if (count < 2)
            continue;
        qsort(siblings, count, sizeof *siblings, compare_ranked);
        nodes[parent].first_child = siblings[0].node;
        for (size_t i = 0; i < count; i++)
            nodes[siblings[i].node].next_sibling = i + 1 < count ? siblings[i + 1].node : US_NONE;
    }
    free(siblings);
    return true;
}

void us_trie_add_up(const struct us_trie *trie, struct us_costs *costs)
{
    for (size_t node = 0; node < trie->nodes.count; node++)
        costs[node].total = costs[node].self;
    for (size_t node = trie->nodes.count - 1; node > US_TRIE_ROOT; node--)
        us_cost_add(&costs[trie->nodes.items[node].parent].total, costs[node].total);
}

struct us_costs *us_trie_group(const struct us_trie *trie, const struct us_costs *costs,
                               const uint32_t *groups, size_t group_count)
{
    const struct us_trie_node *nodes = trie->nodes.items;
    struct us_costs *sums = calloc(group_count + 1, sizeof *sums);
    uint32_t *open = calloc(group_count + 1, sizeof *open); /* on the path from the root */
    uint32_t *payers = calloc(trie->nodes.count, sizeof *payers);
    if (!open || !payers) {
        free(sums);
        sums = NULL;
    }
    for (uint32_t node = US_TRIE_ROOT; sums && node != US_NONE;) {
        uint32_t group = groups[node];
        payers[node] =
            group == US_NONE && node != US_TRIE_ROOT ? payers[nodes[node].parent] : group;
        if (payers[node] != US_NONE)
            us_cost_add(&sums[payers[node]].self, costs[node].self);
        if (group != US_NONE && open[group]++ == 0)
            us_cost_add(&sums[group].total, costs[node].total);
        uint32_t closed, next = us_trie_next(trie, node, true, &closed);
        for (; closed; closed--, node = nodes[node].parent)
            if (groups[node] != US_NONE)
                open[groups[node]]--;
        node = next;
    }
    free(payers);
    free(open);
    return sums;
}
