/* The events whose names mean the same on every machine. */
#ifndef US_RECORD_GENERIC_EVENTS_H
#define US_RECORD_GENERIC_EVENTS_H

#include <linux/perf_event.h>
#include <stdbool.h>

/* Sets the type and config of `cycles`, `L1-dcache-loads`, `r01a8` and the like. */
bool us_find_generic_event(const char *name, struct perf_event_attr *attr);

#endif
