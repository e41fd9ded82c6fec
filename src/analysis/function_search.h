/* Finds the function that a user means by a name. */
#ifndef US_ANALYSIS_FUNCTION_SEARCH_H
#define US_ANALYSIS_FUNCTION_SEARCH_H

#include "analysis/calltree.h"

/* Tries the whole name, then the name without template arguments, then without scopes, then any
 * part of a name; and each of those with the function's other names. All instances of one template
 * are one answer. Returns a flag for each function, to be freed, and the heaviest of them; null
 * when none or several fit, or memory runs out. */
bool *us_find_function(const struct us_calltree *tree, const struct us_costs *function_costs,
                       const char *name, uint32_t *heaviest, struct us_error *error);

#endif
