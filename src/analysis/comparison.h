/* Two recordings in one call tree, their functions matched by name. */
#ifndef US_ANALYSIS_COMPARISON_H
#define US_ANALYSIS_COMPARISON_H

#include "analysis/calltree.h"

enum us_side { US_BEFORE, US_AFTER, US_SIDE_COUNT };

struct us_comparison_options {
    bool normalize; /* scale the costs before so that both totals are equal */
    bool detailed;  /* keep lines and marks apart, as the page wants them */
};

struct us_comparison {
    struct us_calltree tree;
    struct us_compared {
        const struct us_tally *tally;
        const struct us_event *event;
        uint32_t *leaves;                             /* as from us_calltree_add() */
        struct us_costs *node_costs, *function_costs; /* unscaled */
    } sides[US_SIDE_COUNT];
    bool normalized;
    double scale; /* of the costs before */
};

/* Compares the first event that has samples in both, and fails when there is none. The tallies must
 * outlive the comparison. Free it after a failure too. */
bool us_comparison_build(struct us_comparison *comparison, const struct us_tally *before,
                         const struct us_tally *after, struct us_comparison_options options,
                         struct us_error *error);
void us_comparison_free(struct us_comparison *comparison);

struct us_change {
    double before, after;
    bool significant; /* sampling alone would hardly explain it */
};

/* A change is significant past this many standard errors. Two would flag one function in twenty. */
enum { US_NOISE_SIGMAS = 3 };

/* Of a node's total; that of US_TRIE_ROOT is the whole recording's. */
struct us_change us_comparison_node_change(const struct us_comparison *comparison, uint32_t node);
struct us_change us_comparison_function_change(const struct us_comparison *comparison,
                                               uint32_t function, bool total);

/* The largest significant growth: that of the whole recording, or of one function's self cost. */
struct us_regression {
    uint32_t function; /* US_NONE for the whole */
    double percent;    /* of the whole before; zero when nothing grew */
};

struct us_regression us_comparison_worst(const struct us_comparison *comparison);

#endif
