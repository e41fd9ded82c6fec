/* From the kernel's records, once they are in time order, to the recording's: the collector's
 * pieces become stacks, and context switches become samples of waiting and of short tasks. */
#ifndef US_RECORD_FINISHER_H
#define US_RECORD_FINISHER_H

#include "perfdata/read/order.h"
#include "record/bpf/collector.h"
#include "record/bpf/stacks.h"
#include "record/short_tasks.h"
#include "record/sleepers.h"

/* Free a zeroed one too. It must stay where it is. */
struct us_finisher {
    const struct us_collector *collector;
    struct us_stacks stacks;
    struct us_separation separation;
    struct us_short_tasks short_tasks;
    struct us_sleeper_search search;
    struct us_record last_wait; /* handed out */
    struct us_waits *waits;     /* null unless they are recorded */
};

/* `recording` describes the plan's events. False when memory runs out. */
bool us_finisher_init(struct us_finisher *finisher, const struct us_recording *recording,
                      const struct us_plan *plan, const struct us_target *target,
                      const struct us_counters *counters, const struct us_collector *collector);
void us_finisher_free(struct us_finisher *finisher);

/* For a target that was running already, once the counters count. False when memory runs out. */
bool us_finisher_adopt_threads(struct us_finisher *finisher, uint64_t start);

/* As us_order_pop(). */
enum us_next us_finisher_next(struct us_finisher *finisher, struct us_order *order,
                              struct us_record *record, struct us_error *error);
/* Once `order` has run dry for good: there may then be more, for the waits that outlast `time`. */
bool us_finisher_end(struct us_finisher *finisher, uint64_t time, struct us_error *error);

#endif
