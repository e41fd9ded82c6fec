#ifndef US_PERFDATA_READ_OPTIONS_H
#define US_PERFDATA_READ_OPTIONS_H

#include "source/time_range.h"

/* Which samples a reader hands out, and what they weigh. The strings are borrowed, and spelled as
 * on the command line. A zeroed one takes the file as it is. */
struct us_selection {
    const char *time;
    /* What `time` counts from. If `first` is zero, from the first sample that is met. */
    struct us_extent extent;
    const char *condition; /* on fields */
    const char *weight;    /* a field */
    bool split_groups;     /* the counters that a sample read become samples of their events */
    bool survey;           /* no sample comes out; only the recording's times are wanted */
};

struct us_reader_options {
    const char *path; /* "-" is standard input */
    const char *name; /* for messages; null means the path */
    /* Borrowed. Files in which the same recorder went on, with the same events. */
    const char *const *later_pieces;
    size_t later_piece_count;
    /* Map the file instead of copying it. Faster, but a file that shrinks then raises SIGBUS, so
     * this is for programs that handle it by mapping zeros over the page. */
    bool map_file;
    struct us_warnings warnings;
    struct us_selection selection;
};

#endif
