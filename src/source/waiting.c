#include "source/waiting.h"

const char *us_wait_name(enum us_wait wait)
{
    static const char *const names[US_WAIT_COUNT] = {
        [US_WAIT_NONE] = "running",    [US_WAIT_PREEMPTED] = "preempted",
        [US_WAIT_BLOCKED] = "blocked", [US_WAIT_LOCK] = "lock",
        [US_WAIT_DISK] = "disk",       [US_WAIT_NETWORK] = "network",
        [US_WAIT_SLEEP] = "sleep",     [US_WAIT_POLL] = "poll",
        [US_WAIT_PIPE] = "pipe",       [US_WAIT_TERMINAL] = "terminal",
        [US_WAIT_CHILD] = "child",     [US_WAIT_STOPPED] = "stopped",
    };
    return names[wait];
}
