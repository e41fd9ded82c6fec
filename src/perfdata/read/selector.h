/* Turns the samples of a file into those that were asked for, before they are put in order. It
 * cuts them to a range of time, filters and weighs them by their fields, gives each counter of a
 * group samples of its own, and unpacks the waits that perf writes as raw data. The results are
 * ordinary records, so nothing later knows of any of this. */
#ifndef US_PERFDATA_READ_SELECTOR_H
#define US_PERFDATA_READ_SELECTOR_H

#include "perfdata/read/ledger.h"
#include "perfdata/read/options.h"
#include "perfdata/read/order.h"
#include "source/condition.h"

/* Zeroed, but for the first three fields. */
struct us_selector {
    struct us_selection wanted;
    struct us_ledger *ledger;
    struct us_order *order;

    bool active; /* otherwise every sample is taken as it is */
    bool has_waits;
    US_VEC(struct us_selected_event) events;
    struct us_condition condition;
    struct us_time_ranges ranges;
    uint64_t untimed;      /* samples that were left out because no range can hold them */
    struct us_map threads; /* pairs of pid and tid that differ */
    struct us_map counter_numbers;
    US_VEC(uint64_t) counters;
    struct us_encoder made;
    struct us_record room; /* the unused part of the chunk that new records go to */
};

/* Checks what can be checked without the recording. */
bool us_selector_init(struct us_selector *selector, struct us_error *error);
/* Call it once the events have their names, and whenever there are more. It changes the attrs of
 * events whose samples will change their layout. */
bool us_selector_cover_events(struct us_selector *selector, struct us_error *error);
/* Pushes what comes of a sample. `file` is as for us_order_push_bounded(). */
bool us_selector_take(struct us_selector *selector, const struct us_record *sample,
                      const struct us_seekable *file, struct us_error *error);
/* Takes a FORK or COMM record. False when memory runs out. */
bool us_selector_note_thread(struct us_selector *selector, const struct us_record *record);
/* False for a record of losses that has no place in the ranges. */
bool us_selector_keeps_loss(const struct us_selector *selector, const struct us_record *record);
/* Tells the recording what the samples in the ranges weigh. False when memory runs out. */
bool us_selector_finish(struct us_selector *selector, const struct us_warnings *warnings);
void us_selector_free(struct us_selector *selector);

#endif
