/* Which samples the user asked for. */
#ifndef US_PIPELINE_FILTER_H
#define US_PIPELINE_FILTER_H

#include "source/recording.h"

/* Comma-separated lists as on the command line; null keeps everything. */
struct us_filter_options {
    const char *pids, *tids, *comms, *events;
    const char *time; /* "START,STOP" in seconds; either may be left out */
};

struct us_filter {
    US_VEC(uint32_t) pids, tids;
    const char *comms, *events;
    uint64_t first_time, last_time;
};

/* Free it after a failure too. */
bool us_filter_init(struct us_filter *filter, const struct us_filter_options *options,
                    struct us_error *error);
void us_filter_free(struct us_filter *filter);

bool us_filter_keeps(const struct us_filter *filter, const struct us_record *sample,
                     const char *comm);

/* Fails, naming the events that there are, when none is one that was asked for. */
bool us_filter_check_events(const struct us_filter *filter, const struct us_recording *recording,
                            struct us_error *error);

#endif
