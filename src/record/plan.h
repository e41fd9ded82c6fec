/* From the user's wishes to the attrs that we first ask the kernel for. */
#ifndef US_RECORD_PLAN_H
#define US_RECORD_PLAN_H

#include "arch/arch.h"
#include "record/events.h"
#include "record/options.h"

struct us_plan {
    /* The clock of wall time comes first, and the wakers and context switches last. */
    struct us_event_specs events;
    bool default_event, wall, wakers, starts_paused;
    uint64_t wait_period;   /* nanoseconds; shorter waits may be sampled. Zero without waits. */
    uint32_t waiter_offset; /* see struct us_wait_options */
    bool keeps_time;        /* context switches are recorded for short tasks alone */
    int clock;
    /* Registers in the attrs that nobody named, and that an event may refuse. */
    uint64_t optional_user_regs, optional_intr_regs, extended_intr_regs;
    uint64_t samples_per_second; /* on one busy CPU; a guess where no frequency says so */
    uint64_t sample_interval;    /* nanoseconds that a busy CPU can be expected to go without one */
};

/* What the plan depends on besides the options. */
struct us_host {
    const struct us_arch *kernel; /* null on a CPU that has no descriptor */
    struct us_event_folders folders;
    uint64_t max_frequency;
    uint16_t max_stack;
    bool system_wide, inherits;
    bool may_trace; /* tracepoints are allowed, and name threads by the ids that we see */
};

/* Fills a zeroed plan, which must be freed even after a failure. */
bool us_plan_make(struct us_plan *plan, const struct us_live_options *options,
                  const struct us_host *host, struct us_error *error);
/* The same goes for `copy`. False when memory runs out. */
bool us_plan_copy(struct us_plan *copy, const struct us_plan *plan);
void us_plan_free(struct us_plan *plan);

/* Without the collector, wakers come from a tracepoint, or else are given up with a warning. */
void us_plan_trace_wakers(struct us_plan *plan, const struct us_host *host,
                          const struct us_warnings *warnings);

/* The place in the recording of one of the plan's events. The switches of wall time have none of
 * their own: they share the clock's. */
static inline size_t us_plan_shown_as(const struct us_plan *plan, size_t event)
{
    return plan->wall && plan->events.items[event].role == US_ROLE_SWITCHES ? 0 : event;
}

#endif
