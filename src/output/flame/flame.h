/* Flame graphs. The caller commits the sink. */
#ifndef US_OUTPUT_FLAME_FLAME_H
#define US_OUTPUT_FLAME_FLAME_H

#include "analysis/comparison.h"
#include "sys/sink.h"

/* One HTML file that needs no network. Build the tally with lines and a timeline. */
bool us_write_flame_page(const struct us_tally *tally, struct us_sink *sink,
                         struct us_error *error);
/* A picture of tally->event, without scripts. */
bool us_write_flame_svg(const struct us_tally *tally, struct us_sink *sink, struct us_error *error);

/* Differential graphs. The page wants a detailed comparison, and the picture a plain one. */
bool us_write_diff_page(const struct us_comparison *comparison, struct us_sink *sink,
                        struct us_error *error);
bool us_write_diff_svg(struct us_comparison *comparison, struct us_sink *sink,
                       struct us_error *error);

#endif
