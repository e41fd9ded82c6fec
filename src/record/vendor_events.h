/* The names that processor vendors give their events, such as inst_retired.any, through libpfm4. */
#ifndef US_RECORD_VENDOR_EVENTS_H
#define US_RECORD_VENDOR_EVENTS_H

#include <stdint.h>

/* libpfm4's header declares perf_event_attr in its own way, so this one cannot. */
struct us_vendor_event {
    uint32_t type;
    uint64_t config, config1, config2;
};

enum us_vendor_answer {
    US_VENDOR_FOUND,
    US_VENDOR_UNKNOWN,
    US_VENDOR_MISUSED,
    US_VENDOR_NO_LIBRARY
};

/* With US_VENDOR_MISUSED, the event exists and `*fault` says what is wrong with the rest. */
enum us_vendor_answer us_find_vendor_event(const char *name, struct us_vendor_event *event,
                                           const char **fault);

#endif
