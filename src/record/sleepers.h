/* The threads that were there before the recording, and the stacks of those that were waiting. The
 * kernel samples none of them until it has run, and they are not disturbed to find out. */
#ifndef US_RECORD_SLEEPERS_H
#define US_RECORD_SLEEPERS_H

#include "record/bpf/collector.h"
#include "record/waits.h"

struct us_sleeper_search {
    const struct us_target *target;
    const struct us_collector *collector;
    const struct us_arch *kernel;
    const struct us_event *event;
    uint64_t start;
    bool with_stacks;
};

/* Call once the counters count. False when memory runs out. */
bool us_adopt_sleepers(const struct us_sleeper_search *search, struct us_waits *waits);

#endif
