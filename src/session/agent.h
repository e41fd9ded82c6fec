/* A live session, sent to a profile store interval by interval. Only names and sums leave it. */
#ifndef US_SESSION_AGENT_H
#define US_SESSION_AGENT_H

#include "output/formats/labelled.h"
#include "push/sender.h"
#include "session/live.h"

enum { US_AGENT_FREQUENCY = 19, US_AGENT_INTERVAL_SECONDS = 15 };

struct us_agent_status {
    struct us_live_status session;
    uint64_t samples;           /* as the store counts them, lost ones included */
    struct us_push_status push; /* once it is over */
};

/* Zero is the default for every field, but see us_push_options. */
struct us_agent_options {
    struct us_live_session_options session;
    struct us_push_options push;
    uint64_t interval; /* nanoseconds */
    const struct us_attribute *attributes;
    size_t attribute_count;
};

bool us_run_agent(const struct us_agent_options *options, struct us_agent_status *status,
                  struct us_error *error);

#endif
