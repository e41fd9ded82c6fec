#ifndef US_SYS_CLOCK_H
#define US_SYS_CLOCK_H

#include <stdint.h>
#include <time.h>

/* In nanoseconds. */
static inline int64_t us_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

/* The time since 1970 at which another clock of this boot showed `time`. */
static inline int64_t us_wall_time(clockid_t clock, uint64_t time)
{
    return (int64_t)(time + (uint64_t)(us_clock(CLOCK_REALTIME) - us_clock(clock)));
}

#endif
