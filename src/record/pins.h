/* A record of a mapping waits some milliseconds for its turn, and a short program may have been
 * deleted by then. So its file is pinned as soon as the record leaves the kernel. */
#ifndef US_RECORD_PINS_H
#define US_RECORD_PINS_H

#include "source/recording.h"

#include <pthread.h>

enum { US_MOST_PINS = 64 };

/* Start it zeroed, but for the lock. One thread adds, and another takes. */
struct us_pins {
    pthread_mutex_t lock;
    struct us_pin {
        uint64_t time; /* of the record */
        uint64_t made; /* by us_now() */
        int descriptor;
    } all[US_MOST_PINS];
    size_t count;
    int lent; /* the taker's; or zero */
};

/* Takes any record. True if it maps a file that is new or already gone, as in a loop of builds. */
bool us_pins_add(struct us_pins *pins, const struct us_record *record);
/* Drops those that nobody has taken for long, since a deleted file takes up its disk. */
void us_pins_expire(struct us_pins *pins);
/* Sets the record's `mapped_file`, which holds until the next call. */
void us_pins_lend(struct us_pins *pins, struct us_record *record);
void us_pins_close(struct us_pins *pins);

#endif
