/* Accounts for the time of each thread. Records of context switches say when a thread
 * ran, was preempted and was blocked; samples say where. Each stretch becomes a sample that is
 * timed at its end and weighs its nanoseconds. The time of short waits that get no sample of their
 * own goes to those that are chosen, so a thread's samples add up to its life. */
#ifndef US_RECORD_WAITS_H
#define US_RECORD_WAITS_H

#include "record/wait_options.h"
#include "source/format.h"
#include "source/records.h"

/* Not the kernel's, and laid out like a loss: a ring of context switches was full; the user has
 * paused the recording, or let it go on. */
enum { US_RECORD_LOST_SWITCHES = 61, US_RECORD_PAUSE, US_RECORD_RESUME };

/* In a sample's header, and never stored: this is the stack of a wait that is still going on, so
 * that its runtime can be read while its process lives. The real sample comes at the wait's end. */
enum { US_MISC_PREVIEW = 0x1000 };

static inline bool us_is_preview(const struct us_record *record)
{
    return record->type == PERF_RECORD_SAMPLE && (record->misc & US_MISC_PREVIEW);
}

/* Where a sample comes from, if not straight from the kernel. */
struct us_wait_origin {
    bool chosen;      /* the stack of the wait that is over, not of the one that begins */
    uint32_t waiter;  /* whom a waker wakes */
    const char *comm; /* of a waker that is not being recorded; may be null */
};

struct us_waits;

/* Null when memory runs out. */
struct us_waits *us_waits_create(const struct us_wait_options *options);
void us_waits_destroy(struct us_waits *waits);

/* These return false when memory runs out. */

/* For a thread that was there at `start`. If it was waiting, `stack` is a sample of it, timed at
 * the end of its reading; it counts only if the thread turns out not to have run until then. */
bool us_waits_adopt(struct us_waits *waits, uint32_t pid, uint32_t tid, uint64_t start,
                    const struct us_record *stack);
/* Takes every record in time order, once us_waits_next() has nothing more. */
bool us_waits_take(struct us_waits *waits, const struct us_record *record,
                   const struct us_wait_origin *origin);
/* Hands on each blocked thread's stack once; see US_MISC_PREVIEW. */
bool us_waits_preview(struct us_waits *waits);
/* The recording is over: accounts for all that is still going on. */
bool us_waits_finish(struct us_waits *waits, uint64_t time);

/* The records that are ready, in order; each is valid until the next call. A waker's sample comes
 * just before that of the wait that it ended, with the same time and period. */
bool us_waits_next(struct us_waits *waits, struct us_record *record);

#endif
