/* One event to record. */
#ifndef US_RECORD_EVENT_SPEC_H
#define US_RECORD_EVENT_SPEC_H

#include "record/system.h"

#include <linux/perf_event.h>

struct us_event_spec {
    char name[256];
    /* What to count: the type, the configs, the modifiers, and a rate if the name gave one. */
    struct perf_event_attr attr;
    bool modes_chosen; /* by :u, :k or :h, so that there is no falling back on user mode */
    bool most_precise; /* :P */
    bool cpus_limited; /* its PMU serves only `cpus` */
    struct us_cpu_set cpus;
    char tracepoint[256]; /* "SYSTEM/NAME", or empty */
    int program;          /* the BPF program that copies its stacks; zero for the kernel's dumps */
};

#endif
