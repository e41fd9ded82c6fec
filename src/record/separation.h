/* Gets its samples back for a thread that short-lived relatives starve of them. When the kernel
 * switches between two tasks whose events are copies of the same, it swaps the events and leaves
 * them running. So a task that exits can take another's begun period with it, time after time.
 *
 * An event that only the starved thread has ends that, for it and the children that it goes on to
 * have. Not every thread gets one, since each of its switches then stops and starts the timer. */
#ifndef US_RECORD_SEPARATION_H
#define US_RECORD_SEPARATION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { US_MOST_SEPARATED = 128 };

/* Start it zeroed. */
struct us_separation {
    uint64_t last_exit;
    size_t count;
    struct {
        uint32_t tid;
        int descriptor; /* below zero if the kernel refused */
    } threads[US_MOST_SEPARATED];
};

/* Whether that is why a thread has run for so many periods without a sample since `time`. These two
 * take null, for events that are not inherited. */
bool us_is_starved(const struct us_separation *separation, uint64_t periods, uint64_t time);
void us_separation_note_exit(struct us_separation *separation, uint32_t tid, uint64_t time);

void us_separate(struct us_separation *separation, uint32_t tid);
void us_separation_close(struct us_separation *separation);

#endif
