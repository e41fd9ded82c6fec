/* A live session, stored as perf.data. */
#ifndef US_SESSION_RECORD_H
#define US_SESSION_RECORD_H

#include "session/live.h"

struct us_record_status {
    struct us_live_status session;
    uint64_t bytes;
    uint64_t dumps; /* samples that were written with stack memory */
};

/* Zero is the default for every field. */
struct us_record_options {
    struct us_live_session_options session;
    const char *output; /* null is perf.data */
    int zstd_level;
    bool no_copies; /* leave the build-id cache alone */
};

/* `status` is kept up to date for `keep_going` to see. It is filled in even on failure, when the
 * file holds what was written until then. */
bool us_record(const struct us_record_options *options, struct us_record_status *status,
               struct us_error *error);

#endif
