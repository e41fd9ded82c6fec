/* The call tree seen from one side: paths of functions, down to callees or up to callers. */
#ifndef US_ANALYSIS_PATHS_H
#define US_ANALYSIS_PATHS_H

#include "analysis/calltree.h"

struct us_paths {
    struct us_trie trie; /* its keys are functions; the heaviest sibling comes first */
    US_VEC(struct us_costs) costs;
};

/* `starts` says for each function whether paths begin at it; of its recursive calls they begin at
 * the outermost. Free the paths after a failure too. False when memory runs out. */

/* With `starts` null, paths begin at the roots. */
bool us_paths_down(struct us_paths *paths, const struct us_calltree *tree,
                   const struct us_costs *costs, const bool *starts);
/* With `starts` null, paths begin wherever a sample does. They are followed only while they weigh
 * `least_weight`, and have no self costs. */
bool us_paths_up(struct us_paths *paths, const struct us_calltree *tree,
                 const struct us_costs *costs, const bool *starts, double least_weight);
void us_paths_free(struct us_paths *paths);

#endif
