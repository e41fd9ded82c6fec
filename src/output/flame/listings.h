/* The instructions and source of some functions, for the page. viewer/listings.js reads them. */
#ifndef US_OUTPUT_FLAME_LISTINGS_H
#define US_OUTPUT_FLAME_LISTINGS_H

#include "analysis/calltree.h"
#include "analysis/source_text.h"
#include "sys/sink.h"

/* A zeroed one lists nothing. */
struct us_listing_options {
    bool hottest;             /* where one of these cannot be listed, the page says why */
    const char *const *names; /* where one of these cannot, the page is not made */
    size_t name_count;
    struct us_source_places places;
    /* Pages get passed around, so only the functions in `names` have source text without this. */
    bool source_of_hottest;
};

/* `tree` has marks, and `leaves` has its node for each of the tally's rows that the page holds. */
bool us_put_listings(struct us_sink *sink, const struct us_tally *tally,
                     const struct us_calltree *tree, const uint32_t *leaves,
                     const struct us_listing_options *options, struct us_error *error);

#endif
