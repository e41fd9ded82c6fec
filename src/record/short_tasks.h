/* Makes up for the time that sampling misses in short tasks. A new task starts with a whole period
 * to go, so one that is shorter is never sampled. The records of its context switches tell how long
 * it ran. As it exits, what its samples do not cover is summed by its name, and each whole period
 * of that becomes a sample without a stack.
 *
 * attr.inherit_stat would report exact counts, but many kernels since 5.13 write none. It also
 * slows each switch in proportion to the CPUs, and writes into the rings of other CPUs, which is
 * not safe. */
#ifndef US_RECORD_SHORT_TASKS_H
#define US_RECORD_SHORT_TASKS_H

#include "perfdata/encode.h"
#include "record/counters.h"
#include "record/separation.h"

/* Set the first five fields, and zero the rest. */
struct us_short_tasks {
    const struct us_event *event; /* null if no time is made up */
    const struct us_plan *plan;
    const struct us_counters *counters;
    struct us_separation *separation; /* may be null */
    bool paused;

    struct us_encoder due; /* samples, for the caller to take over */
    US_VEC(struct us_task_account) accounts;
    struct us_map account_by_task;
    size_t accounts_kept; /* by the last sweep */
    US_VEC(int64_t) balances;
    struct us_map balance_by_name;
    uint32_t phase;
    uint64_t known_from; /* every switch since then has been seen */
    uint64_t last_loss, exits;
    double rate; /* the event's weight in a nanosecond */
    uint64_t rate_read_at;
    /* While tasks switch often and none begins, the records are turned off. */
    uint64_t burst_start, burst_switches;
    unsigned restarts;
};

/* Takes every record of the kernel's in time order. False when memory runs out. */
bool us_short_tasks_follow(struct us_short_tasks *tasks, const struct us_record *record);
void us_short_tasks_free(struct us_short_tasks *tasks);

#endif
