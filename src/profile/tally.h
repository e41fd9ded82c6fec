/* Samples added up: what every view is drawn from, so that all give the same totals. Its size
 * follows the distinct stacks, not the recording. */
#ifndef US_PROFILE_TALLY_H
#define US_PROFILE_TALLY_H

#include "profile/row.h"
#include "profile/stack_tree.h"

struct us_thread_label {
    uint32_t pid, tid;
    const char *comm; /* never null */
    const char
        *fields; /* null, or the values of us_tally_options.fields, each ended by a newline */
};

/* The part of a row of waits that one row of wakers ended. */
struct us_waking {
    uint32_t wait, waker;
    uint64_t samples, weight;
};

struct us_moment {
    uint64_t time, weight;
    uint32_t row;
};

enum { US_MOST_SORT_KEYS = 8 };

struct us_tally_options {
    bool lines;    /* source files and lines */
    bool timeline; /* keep a moment for each sample */
    bool wakings;
    /* Only names are wanted, so addresses that have the same may share a location. That is much
     * faster, but how samples divide into rows is then a matter of chance: read them through a call
     * tree. */
    bool by_name;
    /* Null, or names that end with a null. Samples whose fields of these names differ count as
     * those of different threads. */
    const char *const *fields;
};

/* Rows, threads and moments are in order of first appearance, whatever the number of jobs. */
struct us_tally {
    const struct us_recording *recording;
    US_VEC(struct us_thread_label) threads;
    US_VEC(struct us_row) rows; /* of all events */
    US_VEC(struct us_moment) timeline;
    US_VEC(struct us_waking) wakings;
    uint64_t first_time, last_time;

    /* Set by us_tally_finish(), and valid until something is added. */
    struct us_nodes nodes;               /* their locations index `locations` */
    const struct us_location *locations; /* all named */
    size_t location_count;
    /* The event that a view shows: the first that has samples. US_NONE when none has. */
    uint32_t event;
    uint64_t samples, weight; /* of that event */

    struct us_pipeline *pipeline;
    struct us_tally_options options;
    struct us_tally_index *index;
};

/* A tally must not outlive the pipelines that it has samples of. Free it after a failure too. */

/* Reads the rest of `pipeline`, on all its threads, and finishes. Views call us_tally_sum(). */
bool us_tally_read(struct us_tally *tally, struct us_pipeline *pipeline,
                   struct us_tally_options options, struct us_error *error);
void us_tally_free(struct us_tally *tally);

/* For a caller that steps through the pipeline itself, as a live view does. These return false when
 * memory runs out. */

bool us_tally_init(struct us_tally *tally, struct us_pipeline *pipeline,
                   struct us_tally_options options);
bool us_tally_add(struct us_tally *tally, const struct us_sample *sample);
/* Names what is new, and makes the tally ready for a view. More may be added afterwards. */
bool us_tally_finish(struct us_tally *tally);

/* US_NONE if the recording has no wakers. */
uint32_t us_tally_waker_event(const struct us_tally *tally);

/* Labels the functions of finished tallies alike, so that they can be compared. That holds until
 * one of them is finished again. */
bool us_tallies_label_alike(const struct us_tally *const *tallies, size_t count);

/* Adds the samples of `from`, which is finished, and finishes `into`. `events` gives the index in
 * `into` of each event of `from`, or US_NONE to leave it out; null keeps the indexes. */
bool us_tally_merge(struct us_tally *into, const struct us_tally *from, const uint32_t *events);
/* Drops the samples before `time`, with all that only they needed, and finishes the tally. It must
 * have a timeline. */
bool us_tally_forget_before(struct us_tally *tally, uint64_t time);

#endif
