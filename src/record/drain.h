/* The thread that empties the rings into a backlog. It does nothing else, so that no binary to load
 * and no slow disk can keep it from them. */
#ifndef US_RECORD_DRAIN_H
#define US_RECORD_DRAIN_H

#include "record/backlog.h"
#include "record/bpf/collector.h"
#include "record/control.h"
#include "record/pins.h"

#include <pthread.h>

/* Past this, samples stay in the kernel, which counts those that it then loses. */
#define US_MAX_BACKLOG ((size_t)256 << 20)

/* What is left of a dump under overload: the innermost frames, and where there are frame pointers
 * enough to join the kernel's chain. Only such a dump fills a room of this size. */
enum { US_CUT_DUMP_SIZE = 1024 };

struct us_drain {
    /* Set by the caller. */
    struct us_counters *counters;
    const struct us_collector *collector;
    const struct us_recording *recording;
    const struct us_event *first_event; /* stamps the records that are made here */
    struct us_backlog *backlog;
    struct us_control *control;
    struct us_pins *pins;
    bool has_waits;
    int clock;         /* of the records */
    uint64_t deadline; /* zero for none */
    uint64_t sample_interval;
    bool may_cut_dumps;

    /* Meaningful once the backlog is closed. */
    int failure; /* errno */
    uint64_t end_time;
    uint64_t unreported_loss; /* the kernel reports a loss only with the next record that fits */
    uint64_t tracking_loss;   /* of tasks and mappings */

    pthread_t thread;
    bool started;
    int stop_signal;
    atomic_uint hasty_milliseconds, hasty_rounds;
};

/* The thread runs until the deadline, a stop, or the exit of all that it samples. It then disables
 * the counters, drains once more and closes the backlog. */
bool us_drain_start(struct us_drain *drain, struct us_error *error);
/* See us_live_hurry(). */
void us_drain_hurry(struct us_drain *drain, unsigned milliseconds);
void us_drain_stop(struct us_drain *drain);
/* Stops it and waits. Harmless if it never started. */
void us_drain_join(struct us_drain *drain);

#endif
