/* The runs before and after a change in one call tree, their functions matched by name. */
#ifndef US_ANALYSIS_COMPARISON_H
#define US_ANALYSIS_COMPARISON_H

#include "analysis/calltree.h"

enum us_side { US_BEFORE, US_AFTER, US_SIDE_COUNT };

struct us_comparison_options {
    bool normalize; /* scale the costs before so that both totals are equal */
    bool detailed;  /* keep lines and marks apart, as the page wants them */
};

/* One recording. */
struct us_compared {
    const struct us_tally *tally;
    const struct us_event *event;
    uint32_t *leaves;                             /* as from us_calltree_add() */
    struct us_costs *node_costs, *function_costs; /* unscaled */
    struct us_costs *anchored_costs;              /* by anchor; only `self` is set */
    double scale;
};

struct us_runs {
    struct us_compared *items;
    size_t count;
};

struct us_comparison {
    struct us_calltree tree;
    struct us_runs sides[US_SIDE_COUNT];
    /* For each node: its function if both sides have that, else its nearest caller that they have,
     * else the number of functions. No renaming or inlining moves cost between anchors. */
    uint32_t *anchors;
    bool normalized;
    bool without_inlined; /* because one side lacks the debug information for them */
    struct us_arena labels;
};

/* The first `before_count` tallies are the runs before. Compares the first event that has samples
 * in all, and fails when there is none. The tallies must outlive the comparison, and serve for
 * nothing else. Free it after a failure too. */
bool us_comparison_build(struct us_comparison *comparison, const struct us_tally *tallies,
                         size_t before_count, size_t count, struct us_comparison_options options,
                         struct us_error *error);
void us_comparison_free(struct us_comparison *comparison);

static inline size_t us_comparison_run_count(const struct us_comparison *comparison)
{
    return comparison->sides[US_BEFORE].count + comparison->sides[US_AFTER].count;
}

struct us_change {
    double before, after; /* the means of the runs */
    bool significant;     /* neither sampling nor the spread of the runs would explain it */
};

/* A change is significant past this many standard errors of sampling. Two would flag one function
 * in twenty. */
enum { US_NOISE_SIGMAS = 3 };
/* The same for the error that the spread of the runs gives; zero with one run on each side. */
double us_comparison_spread_factor(const struct us_comparison *comparison);

/* Of a node's total; that of US_TRIE_ROOT is the whole recording's. */
struct us_change us_comparison_node_change(const struct us_comparison *comparison, uint32_t node);
struct us_change us_comparison_function_change(const struct us_comparison *comparison,
                                               uint32_t function, bool total);
/* Of the self costs of all the nodes that have this anchor. */
struct us_change us_comparison_anchor_change(const struct us_comparison *comparison,
                                             uint32_t anchor);

#endif
