/* The tasks and events that the user asked for. Times and fields are the reader's to select. */
#ifndef US_PIPELINE_FILTER_H
#define US_PIPELINE_FILTER_H

#include "source/recording.h"

/* Comma-separated lists as on the command line; null keeps everything. */
struct us_filter_options {
    const char *pids, *tids, *comms, *events;
};

struct us_filter {
    US_VEC(uint32_t) pids, tids;
    const char *comms, *events;
    bool keeps_wakers; /* wherever it keeps the event of their waits */
};

/* Free it after a failure too. */
bool us_filter_init(struct us_filter *filter, const struct us_filter_options *options,
                    struct us_error *error);
void us_filter_free(struct us_filter *filter);

bool us_filter_chooses_tasks(const struct us_filter *filter);
bool us_filter_keeps(const struct us_filter *filter, const struct us_record *sample,
                     const char *comm);

/* Fails, naming the events that there are, when none is one that was asked for. */
bool us_filter_check_events(const struct us_filter *filter, const struct us_recording *recording,
                            struct us_error *error);

#endif
