/* Sampling as it happens: the command, the kernel and the pipeline, joined. Where the steps go (a
 * file, a view, a profile store) is the caller's business. */
#ifndef US_SESSION_LIVE_H
#define US_SESSION_LIVE_H

#include "base/verdict.h"
#include "pipeline/pipeline.h"
#include "record/options.h"

struct us_live_status {
    uint64_t nanoseconds;
    uint64_t samples, lost, throttles;
    uint64_t ends[US_END_COUNT]; /* of the samples that were unwound */
    uint64_t runtime_gaps[US_GAP_COUNT];
    uint64_t raw; /* samples that were not */
    size_t ring_size;
    bool uses_bpf;
    const char *bpf_obstacle; /* see us_live_uses_bpf() */
    /* Once the steps are done. A command that we had to end counts as a success. */
    int wait_status;
};

/* Zero is the default for every field. */
struct us_live_session_options {
    struct us_live_options live; /* all but `child`; `dumps_only` turns unwinding off */
    const char *const *command;  /* null-terminated; may be null if `live` names a target */
    const char *buildid_dir;
    bool spare_stdout; /* the command's standard output goes to standard error */
    bool owns_process; /* so we may raise its file limit and priority */
    /* Called about ten times a second on the calling thread; false ends the sampling. */
    bool (*keep_going)(void *context);
    void *context;
};

struct us_live_session;

/* Opens the events and holds the command before its exec; nothing is sampled yet. The options and
 * `status`, which the session keeps up to date, must outlive it. */
struct us_live_session *us_live_session_open(const struct us_live_session_options *options,
                                             struct us_live_status *status, struct us_error *error);
bool us_live_session_start(struct us_live_session *session, struct us_error *error);
/* As us_pipeline_step(). However busy or quiet the target, a step is US_RECORD_IDLE about ten times
 * a second; its time is one up to which all records have been handed out. US_NEXT_DONE comes once
 * the sampling has ended, and so has a command that it ended with. */
enum us_next us_live_session_step(struct us_live_session *session, struct us_step *step,
                                  struct us_error *error);
/* Ends the sampling. What was sampled until now is still handed out. */
void us_live_session_stop(struct us_live_session *session);
/* For a caller that waits for something else, to call in place of a step: it asks `keep_going`, and
 * ends the command when that is due. True once the caller or the duration has ended the sampling.
 */
bool us_live_session_is_over(struct us_live_session *session);
/* After a failure, which is no reason to cut the work of a sampled command short: stops sampling,
 * and waits for the command unless told to stop. */
void us_live_session_abandon(struct us_live_session *session, const struct us_error *failure);
/* A command that still runs gets SIGTERM. Takes null. */
void us_live_session_close(struct us_live_session *session);

/* For its recording, store and options; take steps only through the session. */
struct us_pipeline *us_live_session_pipeline(const struct us_live_session *session);
/* Now, by the clock that times the steps. */
uint64_t us_live_session_time(const struct us_live_session *session);
/* True if the command of the session that made `recording` failed before it had done anything
 * worth a profile. */
bool us_recording_is_false_start(const struct us_recording *recording);

#endif
