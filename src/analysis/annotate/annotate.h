/* Finds a function's code, and what each of its instructions cost. */
#ifndef US_ANALYSIS_ANNOTATE_ANNOTATE_H
#define US_ANALYSIS_ANNOTATE_ANNOTATE_H

#include "analysis/annotate/annotation.h"
#include "analysis/calltree.h"

/* Of the functions of `tree` that `chosen` flags. The tally must have every address apart (not
 * `by_name`), and must stay as it is while the annotation is used. Free that after a failure too.
 */
bool us_annotate(struct us_annotation *annotation, const struct us_tally *tally,
                 const struct us_calltree *tree, const bool *chosen,
                 const struct us_annotation_options *options, struct us_error *error);

#endif
