/* The argument of --time: from its text to times on a recording's clock. */
#ifndef US_SOURCE_TIME_RANGE_H
#define US_SOURCE_TIME_RANGE_H

#include "source/recording.h"

/* Both ends are inside. */
struct us_time_range {
    uint64_t first, last;
};

enum { US_MAX_TIME_RANGES = 64 };

/* In rising order and without overlaps. None means all time. */
struct us_time_ranges {
    struct us_time_range items[US_MAX_TIME_RANGES];
    size_t count;
};

/* When a recording's samples begin and end. A wait begins before the time of its sample. */
struct us_extent {
    uint64_t first, last; /* `first` is zero when no sample has a time */
    uint64_t wall_offset; /* as in us_recording */
    bool open_ended;      /* `last` is unknown, as in a pipe */
};

/* Takes in a recording that has been read. The extent stays on the clock of the first. */
void us_extent_widen(struct us_extent *extent, const struct us_recording *recording);

/* Reads a length of time such as "100ms"; a bare number is seconds. */
bool us_time_parse_length(const char *text, uint64_t *nanoseconds);

/* Checks the syntax, and tells whether the ranges depend on the extent. */
bool us_time_check(const char *text, bool *needs_extent, struct us_error *error);
/* The ranges are on the recording's clock, which need not be the extent's. */
bool us_time_resolve(const char *text, const struct us_extent *extent,
                     const struct us_recording *recording, struct us_time_ranges *ranges,
                     struct us_error *error);

#endif
