/* Output to a pipe whose reader may stall, without becoming deaf to a request to stop. */
#ifndef US_SYS_PATIENCE_H
#define US_SYS_PATIENCE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct us_patience {
    /* Asked some twenty times a second while nothing moves; the time is of CLOCK_MONOTONIC. */
    bool (*keep_waiting)(void *context, uint64_t stalled_since);
    void *context;
};

/* These fail with errno set, to ETIMEDOUT when patience has run out. */

/* A FIFO opens only once it has a reader. Returns a descriptor, or -1. */
int us_open_patiently(const char *path, struct us_patience patience);
bool us_write_patiently(int descriptor, const void *bytes, size_t size,
                        struct us_patience patience);

#endif
