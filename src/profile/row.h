/* A row of a tally. */
#ifndef US_PROFILE_ROW_H
#define US_PROFILE_ROW_H

#include <stdint.h>

/* The samples of one event in one thread that have one stack. */
struct us_row {
    uint32_t node; /* the innermost frame; US_NONE when the samples have no frames */
    uint32_t thread;
    uint32_t event; /* index into the recording's events */
    uint8_t end;    /* enum us_end */
    /* An enum us_wait. In a finished tally it is the wait's kind, the stack has lost the
     * scheduler's frames, and the call that waited is so many frames out; see profile/wait_rows.h.
     */
    uint8_t wait, call_distance;
    uint64_t samples, weight;
};

#endif
