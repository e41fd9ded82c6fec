#include "record/generic_events.h"

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const struct generic_event {
    const char *name, *alias;
    uint32_t type, config;
} generic_events[] = {
    {"cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend", "idle-cycles-frontend", PERF_TYPE_HARDWARE,
     PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", "idle-cycles-backend", PERF_TYPE_HARDWARE,
     PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"cpu-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"alignment-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
};

static bool generic_event(const char *name, struct perf_event_attr *attr)
{
    for (size_t i = 0; i < US_COUNT_OF(generic_events); i++) {
        const struct generic_event *event = &generic_events[i];
        if (!strcmp(name, event->name) || (event->alias && !strcmp(name, event->alias))) {
            attr->type = event->type;
            attr->config = event->config;
            return true;
        }
    }
    return false;
}

static bool cache_event(const char *name, struct perf_event_attr *attr)
{
    /* In the kernel's order. Each operation has a name for its accesses and one for its misses. */
    static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                         "iTLB",      "branch",    "node"};
    static const char *const outcomes[] = {"loads",        "load-misses", "stores",
                                           "store-misses", "prefetches",  "prefetch-misses"};
    for (size_t cache = 0; cache < US_COUNT_OF(caches); cache++) {
        for (size_t outcome = 0; outcome < US_COUNT_OF(outcomes); outcome++) {
            char spelled[32];
            snprintf(spelled, sizeof spelled, "%s-%s", caches[cache], outcomes[outcome]);
            if (!strcasecmp(name, spelled)) {
                attr->type = PERF_TYPE_HW_CACHE;
                attr->config = cache | outcome / 2 << 8 | outcome % 2 << 16;
                return true;
            }
        }
    }
    return false;
}

static bool raw_event(const char *name, struct perf_event_attr *attr)
{
    if (*name++ != 'r')
        return false;
    name += strncmp(name, "0x", 2) ? 0 : 2;
    size_t digits = strspn(name, "0123456789abcdefABCDEF");
    if (!digits || digits > 16 || name[digits])
        return false;
    attr->type = PERF_TYPE_RAW;
    attr->config = strtoull(name, NULL, 16);
    return true;
}

bool us_find_generic_event(const char *name, struct perf_event_attr *attr)
{
    return generic_event(name, attr) || cache_event(name, attr) || raw_event(name, attr);
}
