/* The open events and their rings. Each CPU has a ring for samples and, where locked memory allows,
 * one for tasks and mappings, which a flood of samples then cannot crowd out, and one for the
 * context switches that time short tasks. */
#ifndef US_RECORD_COUNTERS_H
#define US_RECORD_COUNTERS_H

#include "record/plan.h"
#include "record/ring.h"
#include "record/target.h"

/* One event on one CPU for one task. */
struct us_counter {
    int descriptor;
    uint32_t event; /* its place in the plan; the tracker counts as the first */
    uint64_t id;
    uint32_t tid;
    bool pauses;     /* with the recording; what follows tasks and waits never does */
    bool keeps_time; /* it reports context switches, for record/short_tasks.h */
    bool is_timed;   /* a read gives its time after its count */
};

/* A ring and the counters that write to it; the first of them owns it. */
struct us_channel {
    struct us_ring ring;
    US_VEC(struct us_counter) counters;
    unsigned cpu;
    bool has_samples;
    bool has_only_switches;
};

struct us_counters {
    US_VEC(struct us_channel) channels;
    struct perf_event_attr tracker;
    size_t ring_size;
};

/* Changes the plan into what the kernel agreed to. Nothing counts yet. Fills a zeroed `counters`,
 * which must be closed even after a failure. */
bool us_counters_open(struct us_counters *counters, struct us_plan *plan,
                      const struct us_target *target, size_t ring_size, struct us_error *error);
void us_counters_close(struct us_counters *counters);

bool us_samples_on(const struct us_target *target, const struct us_event_spec *spec, unsigned cpu);

bool us_counters_enable(const struct us_counters *counters, bool paused, struct us_error *error);
void us_counters_pause(const struct us_counters *counters, bool paused);
void us_counters_disable(const struct us_counters *counters);
void us_counters_keep_time(const struct us_counters *counters, bool on);
/* The mean count in a nanosecond of the event that counts short tasks; zero if it has not run. */
double us_counters_rate(const struct us_counters *counters);
/* Records that found the ring full; zero where the kernel does not count them. */
uint64_t us_channel_lost(const struct us_channel *channel);

#endif
