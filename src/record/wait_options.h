/* What the accounting of record/waits.h is to count, and where it gets help. */
#ifndef US_RECORD_WAIT_OPTIONS_H
#define US_RECORD_WAIT_OPTIONS_H

#include "record/separation.h"
#include "source/records.h"

/* Takes from the collector the stack of a thread's last wait, if it still owes that; see
 * us_stacks_take(). `is_waiting` if the wait goes on, and lacks a stack. */
struct us_stack_debtor {
    enum us_next (*claim)(void *context, bool is_waiting, struct us_record *record,
                          struct us_error *error);
    void *context;
};

struct us_wait_options {
    const struct us_event *event, *waker_event; /* the second may be null */
    bool wall;        /* running and preempted time count too, not only blocked time */
    bool system_wide; /* so some threads are the kernel's own */
    bool paused;
    bool arrivals_are_late; /* they come from the collector's journals */
    uint64_t period;        /* nanoseconds; a longer wait always has its own sample */
    uint32_t waiter_offset; /* of the woken thread's id in the raw data of the kernel's wakers */
    struct us_separation *separation; /* may be null */
    struct us_stack_debtor debtor;    /* zeroed without the collector */
};

#endif
