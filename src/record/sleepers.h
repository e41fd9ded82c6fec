/* The stacks of threads that wait as the recording begins or ends. The kernel samples none of them
 * until it has run, and they are not disturbed to find out. */
#ifndef US_RECORD_SLEEPERS_H
#define US_RECORD_SLEEPERS_H

#include "record/bpf/collector.h"
#include "record/sleeping_runtime.h"
#include "record/waits.h"

struct us_sleeper_search {
    const struct us_target *target;
    const struct us_collector *collector;
    const struct us_arch *kernel;
    const struct us_event *event;
    uint64_t start;
    bool with_stacks;
    struct us_sleeping_runtime runtime; /* zeroed to begin with; free it */
};

/* Call once the counters count. False when memory runs out. */
bool us_adopt_sleepers(struct us_sleeper_search *search, struct us_waits *waits);

/* Once the counters have stopped: the sample of a thread that is still in a wait for which the
 * collector has sent no stack, timed at the wait's start. `sample` comes with its thread, and gets
 * a chunk if there is one. False when memory runs out. */
bool us_sample_last_wait(struct us_sleeper_search *search, struct us_record *sample);

#endif
