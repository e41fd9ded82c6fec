/* Makes up for the time that sampling misses in short tasks. A new task starts with a whole period
 * to go, so one that is shorter is never sampled. As a task exits, the kernel reports its exact
 * counts. What its samples do not cover is summed by the task's name, and each whole period of that
 * becomes a sample without a stack. */
#ifndef US_RECORD_SHORT_TASKS_H
#define US_RECORD_SHORT_TASKS_H

#include "perfdata/encode.h"

#include <linux/perf_event.h>

/* Whether an inherited event should report its counts, with attr.inherit_stat. */
bool us_reports_at_exit(const struct perf_event_attr *attr);

/* Zeroed to begin with, but for `reports`. */
struct us_short_tasks {
    US_VEC(uint32_t) reports; /* for each event: how many a task gives, one for each counter */

    US_VEC(struct us_task_account) accounts;
    struct us_map account_by_task;
    size_t accounts_kept; /* by the last sweep */
    US_VEC(int64_t) balances;
    struct us_map balance_by_name;
    uint32_t phase;
    uint64_t last_gap_time;
};

/* Takes every record of the kernel's in time order, and appends to `out` the samples that are due.
 * The reports, PERF_RECORD_READ, are for this alone. False when memory runs out. */
bool us_short_tasks_follow(struct us_short_tasks *tasks, const struct us_record *record,
                           struct us_encoder *out);
void us_short_tasks_free(struct us_short_tasks *tasks);

#endif
