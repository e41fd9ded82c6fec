/* What the period of an event's samples means. */
#ifndef US_SOURCE_EVENT_KIND_H
#define US_SOURCE_EVENT_KIND_H

#include "source/recording.h"

/* The period is the length of a wait, or of a stretch of running, that ends at the sample. */
bool us_event_measures_spans(const struct us_event *event);
/* The nanoseconds between the samples of a running thread; zero when the event does not tell. */
uint64_t us_event_interval(const struct us_event *event);
/* The most that chance can put on one sample's weight: zero where everything is measured or
 * counted, and UINT64_MAX where all of it is a matter of sampling. */
uint64_t us_event_uncertainty(const struct us_event *event);
/* True for the kernel's two timers, cpu-clock and task-clock. */
bool us_event_is_timer(const struct us_event *event);
/* True when periods are nanoseconds. */
bool us_event_counts_time(const struct us_event *event);
/* Recorders spell one event in several ways. */
bool us_events_count_the_same(const struct us_event *left, const struct us_event *right);

#endif
