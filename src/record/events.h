/* Event names, as perf spells them, turned into what perf_event_open takes. */
#ifndef US_RECORD_EVENTS_H
#define US_RECORD_EVENTS_H

#include "record/event_spec.h"

enum { US_MAX_EVENTS = 256 };

struct us_event_specs {
    struct us_event_spec *items;
    size_t count, capacity;
};

/* Where the kernel describes its events. */
struct us_event_folders {
    const char *pmus;    /* US_PMU_FOLDER */
    const char *tracing; /* tracefs; null when it is not mounted */
};

#define US_PMU_FOLDER "/sys/bus/event_source/devices"

/* Appends the events of a comma-separated list, which may have groups in braces. */
bool us_parse_events(const char *list, const struct us_event_folders *folders,
                     struct us_event_specs *specs, struct us_error *error);

#endif
