/* One event to record. */
#ifndef US_RECORD_EVENT_SPEC_H
#define US_RECORD_EVENT_SPEC_H

#include "record/system.h"

#include <linux/perf_event.h>

/* What the recorder itself wants of an event; see record/waits.h. */
enum us_event_role { US_ROLE_NONE, US_ROLE_RUNNING, US_ROLE_SWITCHES, US_ROLE_WAKERS };

struct us_event_spec {
    char name[256];
    /* What to count: the type, the configs, the modifiers, and a rate if the name gave one. */
    struct perf_event_attr attr;
    bool modes_chosen; /* by :u, :k or :h, so that there is no falling back on user mode */
    bool most_precise; /* :P */
    bool cpus_limited; /* its PMU serves only `cpus` */
    struct us_cpu_set cpus;
    char tracepoint[256]; /* "SYSTEM/NAME", or empty */
    const char *filter;   /* of a tracepoint; may be null */
    size_t end_in_list;   /* where its name, or the group that it closes, ends */
    /* The others of a group follow their leader, and are on the PMU when it is. */
    uint32_t followers;
    uint32_t leader_distance; /* zero unless it follows one */
    bool reads_group;        /* :S, so that only the leader samples, and reads the others' counts */
    bool counts_short_tasks; /* see record/short_tasks.h */
    enum us_event_role role;
    int program;         /* the BPF program that copies its stacks; zero for the kernel's dumps */
    bool program_writes; /* and sends all that is needed, so the kernel writes no sample */
};

#endif
