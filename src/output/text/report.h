/* Where the cost of tally->event goes, as text. */
#ifndef US_OUTPUT_TEXT_REPORT_H
#define US_OUTPUT_TEXT_REPORT_H

#include "analysis/places.h"
#include "output/text/terminal.h"
#include "profile/tally.h"

enum us_report_key {
    US_BY_FUNCTION,
    US_BY_BINARY,
    US_BY_LINE,
    US_BY_FILE,
    US_BY_THREAD, /* from here on: the same for a whole stack */
    US_BY_PROCESS,
    US_BY_COMM,
    US_BY_FIELD,
    US_BY_TIME, /* only alone */
};

enum us_report_subject {
    US_OF_EVERYTHING,
    US_OF_CALLERS,
    US_OF_CALLEES,
    US_OF_SOURCE,
    US_OF_WAKERS
};

struct us_report_options {
    enum us_report_key keys[US_MOST_SORT_KEYS];
    size_t key_count;                          /* at least one */
    const char *fields[US_MOST_SORT_KEYS + 1]; /* the names of those that are US_BY_FIELD */
    uint64_t time_quantum;                     /* zero chooses one */
    struct us_places places;                   /* for tables of the whole profile */
    enum us_report_subject subject;
    const char *function; /* whose callers, callees, source or wakers */
    bool tree, inverted;
    bool by_total;
    double least_percent;
    const char *own;                /* see us_keep_own_code(); null keeps every frame */
    const char *source_dir, *symfs; /* further places for source files; may be null */
};

/* What the tally must be built with. */
struct us_tally_options us_report_needs(const struct us_report_options *options);

bool us_write_report(const struct us_tally *tally, const struct us_report_options *options,
                     const struct us_terminal *terminal, struct us_error *error);

#endif
