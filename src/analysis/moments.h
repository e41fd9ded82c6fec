/* The samples of tally->event one by one, each with its stack as a node of a call tree: what the
 * views that show time are drawn from. */
#ifndef US_ANALYSIS_MOMENTS_H
#define US_ANALYSIS_MOMENTS_H

#include "analysis/calltree.h"

struct us_moments {
    const struct us_tally *tally; /* has a timeline */
    const struct us_event *event; /* null without samples */
    struct us_calltree tree;
    uint32_t *leaves; /* by row; US_NONE for those of other events */
    bool spans;       /* a sample stands for the time before it, as long as its weight */
    uint64_t origin;  /* the start of the recording, from which --time counts too */
};

/* False when memory runs out. Free them after a failure too. */
bool us_moments_init(struct us_moments *moments, const struct us_tally *tally,
                     struct us_calltree_options options);
void us_moments_free(struct us_moments *moments);

/* A sample without a time is put at the end. */
static inline uint64_t us_moment_end(const struct us_moments *moments,
                                     const struct us_moment *moment)
{
    return moment->time ? moment->time : moments->tally->last_time;
}

static inline uint64_t us_moment_start(const struct us_moments *moments,
                                       const struct us_moment *moment)
{
    uint64_t end = us_moment_end(moments, moment);
    uint64_t room = end > moments->origin ? end - moments->origin : 0;
    return !moments->spans ? end : end - (moment->weight < room ? moment->weight : room);
}

/* From the start of the first to the end of the last; zeros if none has a time. */
void us_moments_extent(const struct us_moments *moments, uint64_t *start, uint64_t *end);

/* The threads that have these samples, each once, however often it was renamed. */
struct us_lanes {
    US_VEC(struct us_thread_label) threads; /* under their last names */
    uint32_t *of_thread;                    /* by the tally's; US_NONE without such samples */
    struct us_map by_ids;
};

/* False when memory runs out. Free them after a failure too. */
bool us_lanes_find(struct us_lanes *lanes, const struct us_tally *tally);
/* The name of a thread's process: that of its main thread, if that has samples. */
const char *us_lanes_process_name(const struct us_lanes *lanes, size_t lane);
void us_lanes_free(struct us_lanes *lanes);

#endif
