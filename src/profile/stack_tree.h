/* Numbers distinct stacks, as paths in a tree that starts at their outermost frames. All workers
 * share one tree, so the numbers are a matter of chance, and no output may depend on them. */
#ifndef US_PROFILE_STACK_TREE_H
#define US_PROFILE_STACK_TREE_H

#include "profile/locations.h"

/* A parent's number is lower than its children's. */
struct us_node {
    uint32_t parent;   /* the caller; US_NONE in the outermost frame */
    uint32_t location; /* a number of us_locations */
    uint8_t via;       /* enum us_via, or US_VIA_INFERRED */
    bool kernel;
    bool next_is_child; /* the tree's own */
};

struct us_nodes {
    const struct us_node *items;
    size_t count;
};

struct us_stack_tree;

/* It adds to `locations`, and does not own them. Null when memory runs out. */
struct us_stack_tree *us_stack_tree_create(struct us_locations *locations, unsigned workers);
void us_stack_tree_destroy(struct us_stack_tree *tree);

/* Finds or adds the sample's innermost node, US_NONE if it has no frames. Skipped callers get nodes
 * too; see profile/gaps.h. False without memory. */
bool us_stack_tree_add(struct us_stack_tree *tree, unsigned worker, const struct us_sample *sample,
                       uint32_t *innermost);

/* The rest is for one thread, while no worker adds. */

/* The same for nodes whose parents do not matter, innermost first. */
bool us_stack_tree_add_path(struct us_stack_tree *tree, const struct us_node *path, size_t count,
                            uint32_t *innermost);
/* Holds until the next is added. */
struct us_nodes us_stack_tree_nodes(const struct us_stack_tree *tree);

#endif
