/* A whole recording added up: what every view is drawn from, so that all give the same totals.
 * Its size follows the distinct stacks, not the file. */
#ifndef US_PROFILE_TALLY_H
#define US_PROFILE_TALLY_H

#include "profile/stack_tree.h"

struct us_thread_label {
    uint32_t pid, tid;
    const char *comm; /* never null */
};

/* The samples of one event in one thread that have one stack. */
struct us_row {
    uint32_t node; /* the innermost frame; US_NONE when the samples have no frames */
    uint32_t thread;
    uint32_t event; /* index into the recording's events */
    uint8_t end;    /* enum us_end */
    uint64_t samples, weight;
};

struct us_moment {
    uint64_t time, weight;
    uint32_t row;
};

struct us_tally_options {
    bool lines;    /* source files and lines */
    bool timeline; /* keep a moment for each sample */
};

struct us_tally {
    const struct us_recording *recording;
    us_nodes nodes; /* their locations index `locations` */
    US_VEC(struct us_thread_label) threads;
    US_VEC(struct us_row) rows; /* of all events, in order of first appearance */
    US_VEC(struct us_moment) timeline;
    const struct us_location *locations; /* all named */
    size_t location_count;
    uint64_t first_time, last_time;
    /* The event that a view shows: the first that has samples. US_NONE when none has. */
    uint32_t event;
    uint64_t samples, weight; /* of that event */
    struct us_names *names;
};

/* Reads the rest of `profile`, which must outlive the tally. Free it after a failure too. */
bool us_tally_build(struct us_tally *tally, struct us_pipeline *pipeline,
                    struct us_tally_options options, struct us_error *error);
void us_tally_free(struct us_tally *tally);

/* What every view calls a logical frame: its function, else "[binary]", else "[unknown]". */
enum { US_LABEL_SIZE = 260 };
const char *us_line_label(const struct us_location *location, const struct us_line *line,
                          char buffer[US_LABEL_SIZE]);

#endif
