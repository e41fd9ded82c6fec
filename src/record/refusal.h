/* Says why the kernel refused an event, and what cures it. */
#ifndef US_RECORD_REFUSAL_H
#define US_RECORD_REFUSAL_H

#include "record/events.h"

/* What decides who may sample. */
struct us_rights {
    long long paranoid;
    bool has_perf_events; /* the kernel was built with them */
    bool privileged;      /* CAP_PERFMON or CAP_SYS_ADMIN, outside any user namespace */
    bool locks_memory;    /* free of the locked-memory limit */
    bool filtered;        /* seccomp vets our system calls */
};

struct us_rights us_current_rights(void);

struct us_refusal {
    int cause; /* errno */
    const char *event;
    const struct perf_event_attr *attr;
    bool system_wide, in_cgroup;
    uint32_t attached; /* a thread that we did not start, or zero */
};

/* Returns false. */
bool us_explain_refusal(const struct us_refusal *refusal, const struct us_rights *rights,
                        struct us_error *error);

#endif
