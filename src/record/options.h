/* What to sample, and how. Zero is the default for every field. */
#ifndef US_RECORD_OPTIONS_H
#define US_RECORD_OPTIONS_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

enum { US_DEFAULT_FREQUENCY = 999, US_MAX_DUMP_SIZE = 65528 };

/* From a backlog of the first size until it is down to the second, the recorder is overloaded. */
enum { US_OVERLOAD_BYTES = 96 << 20, US_RELIEF_BYTES = 16 << 20 };

#define US_HIGHEST_FREQUENCY UINT64_MAX /* whatever the kernel allows */

/* For the event whose name ends at that offset in the list of events. */
struct us_event_filter {
    size_t end_in_list;
    const char *expression;
};

/* Lists are comma-separated, as on the command line, and borrowed for the life of the source. */
struct us_live_options {
    /* Without any of these, the target is `child` and all that it starts. */
    const char *pids, *tids, *cpus, *cgroups;
    bool all_cpus;
    bool no_inherit; /* leave out descendants and new threads */
    uint32_t child;  /* a process that is held before its exec */
    const char *child_program;

    const char *events;
    uint64_t frequency, period; /* at most one */
    const struct us_event_filter *filters;
    size_t filter_count;
    bool all_user, all_kernel, data_addresses;
    const char *clock; /* a name or a number, as for perf's -k */
    bool off_cpu, wall, no_wakers;

    bool frame_pointers; /* the kernel's chain, and only enough besides to repair it */
    bool dumps_only;     /* nobody will unwind now, so leave out the kernel's user chain */
    bool keep_dumps;     /* those that cannot be unwound may be stored, so never cut them */
    bool no_bpf;         /* take the kernel's own dumps even where BPF is allowed */
    uint32_t dump_size;
    const char *user_regs, *intr_regs; /* names; "" is all of them */

    size_t ring_size;            /* bytes for each CPU, rounded up to a power of two */
    uint64_t duration;           /* nanoseconds */
    const char *delay, *control; /* see record/control.h */
    struct us_warnings warnings;
};

#endif
