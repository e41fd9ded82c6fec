/* Settles with the kernel what an event can be, by giving up one wish at a time. */
#ifndef US_RECORD_NEGOTIATE_H
#define US_RECORD_NEGOTIATE_H

#include "record/plan.h"

/* Returns zero if the kernel takes the attr, and otherwise errno. */
struct us_attr_trial {
    int (*attempt)(void *context, const struct perf_event_attr *attr);
    void *context;
};

/* Changes `spec`, one of the plan's, into what the kernel accepts. Returns zero, or the errno of
 * the refusal that no concession cured; `spec` is then what was refused. */
int us_negotiate_event(const struct us_plan *plan, struct us_event_spec *spec,
                       struct us_attr_trial trial);

/* The event that reports tasks and mappings and takes no samples, as the kernel accepts it. Its
 * records are laid out like those of `first`. */
int us_negotiate_tracker(const struct perf_event_attr *first, struct perf_event_attr *tracker,
                         struct us_attr_trial trial);

/* Makes `attr` claim the records that `tracker` yields. */
void us_adopt_tracking(struct perf_event_attr *attr, const struct perf_event_attr *tracker);

#endif
