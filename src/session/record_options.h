/* What a recording is asked to do, and what it has done. */
#ifndef US_SESSION_RECORD_OPTIONS_H
#define US_SESSION_RECORD_OPTIONS_H

#include "session/live.h"

#include <limits.h>

struct us_record_status {
    uint64_t copied_files, copied_bytes; /* into the build-id cache; known at the end */
    struct us_live_status session;
    uint64_t bytes;           /* written, to all files */
    uint64_t dumps;           /* samples that were written with stack memory */
    uint64_t files;           /* finished, where there are several */
    char last_file[PATH_MAX]; /* of those */
    bool reached_max_size;
};

/* When a recording goes on in a new file. */
struct us_rotation {
    bool on;                     /* at least on request */
    uint64_t nanoseconds, bytes; /* of one file */
    uint64_t max_files;
    uint64_t keep; /* nanoseconds to hold in memory; a file is written only when one is due */
};

/* Zero is the default for every field. */
struct us_record_options {
    struct us_live_session_options session;
    const char *output; /* null is perf.data */
    int zstd_level;
    bool no_copies; /* leave the build-id cache alone */
    /* One file ends the recording at this size; of several, the oldest are deleted. */
    uint64_t max_bytes;
    struct us_rotation rotation;
    /* These may be null, and get the session's context. The first is asked along with `keep_going`.
     */
    bool (*wants_new_file)(void *context);
    void (*finished_file)(void *context, const char *path);
};

static inline const char *us_record_path(const struct us_record_options *options)
{
    return options->output ? options->output : "perf.data";
}

#endif
