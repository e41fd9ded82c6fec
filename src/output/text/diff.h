/* What got slower or faster, as text. */
#ifndef US_OUTPUT_TEXT_DIFF_H
#define US_OUTPUT_TEXT_DIFF_H

#include "analysis/comparison.h"
#include "output/text/terminal.h"

/* Functions by the size of their change, in self cost or with `by_total` in total cost. Those
 * within noise come last. */
bool us_write_diff(const struct us_comparison *comparison, bool by_total,
                   const struct us_terminal *terminal, struct us_error *error);

#endif
