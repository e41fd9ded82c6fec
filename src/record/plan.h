/* From the user's wishes to the attrs that we first ask the kernel for. */
#ifndef US_RECORD_PLAN_H
#define US_RECORD_PLAN_H

#include "arch/arch.h"
#include "record/events.h"
#include "record/options.h"

#define US_OFF_CPU_EVENT "offcpu-time" /* perf's name for it */

struct us_plan {
    struct us_event_specs events; /* the off-CPU one comes last */
    bool default_event, off_cpu;
    uint64_t wait_period; /* nanoseconds; shorter waits may be sampled. Zero without waits. */
    bool wakers;
    /* Registers in the attrs that nobody named, and that an event may refuse. */
    uint64_t optional_user_regs, optional_intr_regs, extended_intr_regs;
    uint64_t samples_per_second; /* on one busy CPU; a guess where no frequency says so */
};

/* What the plan depends on besides the options. */
struct us_host {
    const struct us_arch *kernel; /* null on a CPU that has no descriptor */
    struct us_event_folders folders;
    uint64_t max_frequency;
    uint16_t max_stack;
    bool system_wide;
};

/* Fills a zeroed plan, which must be freed even after a failure. */
bool us_plan_make(struct us_plan *plan, const struct us_live_options *options,
                  const struct us_host *host, struct us_error *error);
void us_plan_free(struct us_plan *plan);

#endif
