/* A recording from start to finish: the kernel, the pipeline and the writer, joined. */
#ifndef US_SESSION_RECORD_H
#define US_SESSION_RECORD_H

#include "base/verdict.h"
#include "record/options.h"

struct us_record_status {
    uint64_t nanoseconds, bytes;
    uint64_t samples, lost, throttles;
    uint64_t ends[US_END_COUNT]; /* of the samples that were unwound */
    uint64_t raw;                /* samples that were not */
    uint64_t kept_dumps;         /* unwound in part, and left for a machine with more files */
    size_t ring_size;
    /* Once the recording is over. A command that we had to end counts as a success. */
    int wait_status;
};

/* Zero is the default for every field. */
struct us_record_options {
    struct us_live_options live; /* all but `child`; `dumps_only` turns unwinding off */
    const char *const *command;  /* null-terminated; may be null if `live` names a target */
    const char *output;          /* null is perf.data */
    const char *buildid_dir;
    int zstd_level;
    bool no_copies;    /* leave the build-id cache alone */
    bool owns_process; /* so we may raise its file limit and priority */
    /* Called about ten times a second on the calling thread; false ends the recording. */
    bool (*keep_going)(void *context, const struct us_record_status *status);
    void *context;
};

/* `status` is filled in even on failure, when the file holds what was written until then. */
bool us_record(const struct us_record_options *options, struct us_record_status *status,
               struct us_error *error);

#endif
