/* Where the cost of tally->event goes, as text. */
#ifndef US_OUTPUT_TEXT_REPORT_H
#define US_OUTPUT_TEXT_REPORT_H

#include "output/text/terminal.h"
#include "profile/tally.h"

enum us_report_key {
    US_BY_FUNCTION,
    US_BY_BINARY,
    US_BY_LINE,
    US_BY_FILE,
    US_BY_THREAD,
    US_BY_PROCESS,
    US_BY_COMM,
};

enum us_report_subject { US_OF_EVERYTHING, US_OF_CALLERS, US_OF_CALLEES, US_OF_SOURCE };

struct us_report_options {
    enum us_report_key key;
    enum us_report_subject subject;
    const char *function; /* whose callers, callees or source */
    bool tree, inverted;
    bool by_total;
    double least_percent;
    const char *own;                /* see us_keep_own_code(); null keeps every frame */
    const char *source_dir, *symfs; /* further places for source files; may be null */
};

/* Whether the tally must be built with lines. */
static inline bool us_report_needs_lines(const struct us_report_options *options)
{
    return options->key == US_BY_LINE || options->key == US_BY_FILE ||
           options->subject == US_OF_SOURCE || options->own;
}

bool us_write_report(const struct us_tally *tally, const struct us_report_options *options,
                     const struct us_terminal *terminal, struct us_error *error);

#endif
