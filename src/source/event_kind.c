#include "source/event_kind.h"

#include "source/format.h"
#include "source/waiting.h"

bool us_event_measures_spans(const struct us_event *event)
{
    return us_event_is_off_cpu(event) || us_event_is_wall_time(event) || us_event_is_waker(event);
}

bool us_event_is_timer(const struct us_event *event)
{
    return event->attr.type == PERF_TYPE_SOFTWARE &&
           (event->attr.config == PERF_COUNT_SW_CPU_CLOCK ||
            event->attr.config == PERF_COUNT_SW_TASK_CLOCK);
}

uint64_t us_event_interval(const struct us_event *event)
{
    uint64_t number = event->attr.period_or_frequency;
    if (!number || us_event_is_off_cpu(event))
        return 0;
    if (event->attr.flags & US_ATTR_FREQUENCY)
        return UINT64_C(1000000000) / number;
    return us_event_is_timer(event) ? number : 0;
}

uint64_t us_event_uncertainty(const struct us_event *event)
{
    if (us_event_measures_spans(event))
        return us_event_interval(event);
    return !(event->attr.flags & US_ATTR_FREQUENCY) && event->attr.period_or_frequency == 1
               ? 0
               : UINT64_MAX;
}

bool us_event_counts_time(const struct us_event *event)
{
    return !event->weighed_by && (us_event_is_timer(event) || us_event_measures_spans(event));
}

/* Only the kernel's generic numbers mean the same on every machine. */
bool us_events_count_the_same(const struct us_event *left, const struct us_event *right)
{
    bool generic = left->attr.type == PERF_TYPE_HARDWARE || left->attr.type == PERF_TYPE_SOFTWARE;
    if (us_event_measures_spans(left) || us_event_measures_spans(right))
        return strncmp(left->name, right->name, strcspn(left->name, ":/")) == 0;
    return generic && left->attr.type == right->attr.type &&
           left->attr.config == right->attr.config;
}
