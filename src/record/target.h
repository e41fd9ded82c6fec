/* Whom to sample, and on which CPUs. */
#ifndef US_RECORD_TARGET_H
#define US_RECORD_TARGET_H

#include "record/options.h"
#include "record/system.h"

#define US_EVERY_TASK UINT32_MAX

struct us_target_task {
    uint32_t tid; /* US_EVERY_TASK when system-wide */
    bool sampled; /* otherwise only its mappings are followed, as a sampled thread shares them */
    bool inherit;
};

struct us_target {
    US_VEC(struct us_target_task) tasks;
    struct us_task_ids running; /* the processes that were there first, and need describing */
    US_VEC(unsigned) cpus;      /* those that need a ring */
    struct us_cpu_set sampled_cpus;
    US_VEC(int) cgroups; /* open folders; -1 leaves an event unconfined */
    size_t forbidden;    /* descendants that were left out, as we may not sample them */
    bool system_wide, starts_at_exec;
};

/* Fills a zeroed target, which must be freed even after a failure. */
bool us_target_find(struct us_target *target, const struct us_live_options *options,
                    struct us_error *error);
void us_target_free(struct us_target *target);

/* False if `later`, found for the same options, has tasks to follow that `target` lacks. */
bool us_target_covers(const struct us_target *target, const struct us_target *later);

/* One cgroup confines every event; several go to the events in order. -1 for none. */
int us_target_cgroup(const struct us_target *target, size_t event);

#endif
