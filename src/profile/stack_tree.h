/* Numbers distinct stacks, as paths in a tree that starts at their outermost frames. */
#ifndef US_PROFILE_STACK_TREE_H
#define US_PROFILE_STACK_TREE_H

#include "profile/names.h"

/* A parent's number is lower than its children's. */
struct us_node {
    uint32_t parent;   /* the caller; US_NONE in the outermost frame */
    uint32_t location; /* a number of us_names */
    uint8_t via;       /* enum us_via */
    bool kernel;
};

typedef US_VEC(struct us_node) us_nodes;

enum { US_TRAILS = 16 };

/* Zeroed, but for the first two fields, which it adds to and does not own. */
struct us_stack_tree {
    us_nodes *nodes;
    struct us_names *names;

    /* Most nodes directly follow their parent. The others are found by the hash of their path. */
    struct us_branch *branches;
    size_t branch_count, branch_capacity;
    /* A thread's last stack, outermost first. The next mostly starts the same way. */
    US_VEC(struct us_trail_step) trails[US_TRAILS];
    US_VEC(uint32_t) locations; /* of the sample at hand */
};

/* Finds or adds the sample's innermost node, US_NONE if it has no frames. False without memory. */
bool us_stack_tree_add(struct us_stack_tree *tree, uint32_t thread, const struct us_sample *sample,
                       uint32_t *innermost);
void us_stack_tree_free(struct us_stack_tree *tree);

#endif
