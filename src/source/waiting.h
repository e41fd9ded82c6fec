/* How a recording tells waiting from running, and who ended a wait; see docs/file-format.md. */
#ifndef US_SOURCE_WAITING_H
#define US_SOURCE_WAITING_H

#include "source/recording.h"

#define US_OFF_CPU_EVENT "offcpu-time" /* perf's name for it */
#define US_WALL_EVENT "wall-time"
/* Its sample comes just before that of the wait that it ended, with the same time and period. Its
 * data address holds the thread that waited: the pid in the upper half, and the tid below. */
#define US_WAKER_EVENT "waker"

/* In a sample's header: the bits that say the same of a context switch. */
enum { US_MISC_WAITING = 0x2000, US_MISC_PREEMPTED = 0x4000 };

/* A recording tells only the first three apart. The rest come from the names in a stack. */
enum us_wait {
    US_WAIT_NONE,
    US_WAIT_PREEMPTED,
    US_WAIT_BLOCKED,
    US_WAIT_LOCK,
    US_WAIT_DISK,
    US_WAIT_NETWORK,
    US_WAIT_SLEEP,
    US_WAIT_POLL,
    US_WAIT_PIPE,
    US_WAIT_TERMINAL,
    US_WAIT_CHILD,
    US_WAIT_STOPPED,
    US_WAIT_COUNT
};

/* "running" for none. */
const char *us_wait_name(enum us_wait wait);

/* Each test is cheap for the events of other kinds, as it is made for every sample. */
static inline bool us_event_is_waker(const struct us_event *event)
{
    return *event->name == *US_WAKER_EVENT && !strcmp(event->name, US_WAKER_EVENT);
}

static inline bool us_event_is_wall_time(const struct us_event *event)
{
    return *event->name == *US_WALL_EVENT &&
           !strncmp(event->name, US_WALL_EVENT, strlen(US_WALL_EVENT));
}

static inline bool us_event_is_off_cpu(const struct us_event *event)
{
    return *event->name == *US_OFF_CPU_EVENT &&
           !strncmp(event->name, US_OFF_CPU_EVENT, strlen(US_OFF_CPU_EVENT));
}

static inline enum us_wait us_wait_of_sample(const struct us_record *sample)
{
    if (us_event_is_off_cpu(sample->event))
        return US_WAIT_BLOCKED;
    if (!(sample->misc & US_MISC_WAITING) || !us_event_is_wall_time(sample->event))
        return US_WAIT_NONE;
    return sample->misc & US_MISC_PREEMPTED ? US_WAIT_PREEMPTED : US_WAIT_BLOCKED;
}

#endif
