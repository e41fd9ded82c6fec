/* Flame graphs. The caller commits the sink. */
#ifndef US_OUTPUT_FLAME_FLAME_H
#define US_OUTPUT_FLAME_FLAME_H

#include "analysis/audit.h"
#include "analysis/comparison.h"
#include "output/flame/listings.h"

struct us_flame_options {
    const char *own; /* see us_keep_own_code(), which needs a tally with lines; null keeps all */
    bool inverted;   /* start from the running functions */
    struct us_listing_options listings; /* for the page */
    const struct us_audit *audit;       /* finished; the page needs it */
};

/* One HTML file that needs no network. Build the tally with lines and a timeline. */
bool us_write_flame_page(const struct us_tally *tally, struct us_flame_options options,
                         struct us_sink *sink, struct us_error *error);
/* A picture of tally->event, without scripts. */
bool us_write_flame_svg(const struct us_tally *tally, struct us_flame_options options,
                        struct us_sink *sink, struct us_error *error);

/* Differential graphs. The page wants a detailed comparison, and the picture a plain one. */
bool us_write_diff_page(const struct us_comparison *comparison,
                        const struct us_audit audits[US_SIDE_COUNT], struct us_sink *sink,
                        struct us_error *error);
bool us_write_diff_svg(struct us_comparison *comparison, struct us_sink *sink,
                       struct us_error *error);

#endif
