/* Charges what libraries, the kernel and inlined library code cost to the user's own lines. */
#ifndef US_ANALYSIS_OWN_CODE_H
#define US_ANALYSIS_OWN_CODE_H

#include "analysis/calltree.h"

/* Takes every frame out of a tree with lines that is not the user's own: one whose source path
 * holds `part`, or when that is empty, one whose source and binary lie outside the system's and the
 * toolchains' folders. A binary without lines is judged by its own path and its functions' names.
 * `spared`, which may be null, flags functions that stay all the same. The tally's `leaves`, as
 * from us_calltree_add(), move with their samples. Fails when no frame is the user's. */
bool us_keep_own_code(struct us_calltree *tree, const struct us_tally *tally, uint32_t *leaves,
                      const char *part, const bool *spared, struct us_error *error);

#endif
