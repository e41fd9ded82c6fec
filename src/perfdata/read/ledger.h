/* Works out what the samples that are missing from a file would have weighed. The kernel tells of
 * them in three ways that overlap: a LOST record after a ring buffer was full, a count for each
 * event, and the times between THROTTLE and UNTHROTTLE. */
#ifndef US_PERFDATA_READ_LEDGER_H
#define US_PERFDATA_READ_LEDGER_H

#include "source/format.h"
#include "source/time_range.h"

struct us_account {
    uint64_t samples, weight; /* of all that are in the file */
    uint64_t fixed_period;
    size_t period_offset; /* in a sample; zero when it has none */
    bool spans;
    uint64_t last_time;
    uint64_t counted; /* the event's own count of losses */
    uint64_t usual_pause;
};

struct us_ring_loss {
    uint64_t time, samples;
};

/* Zeroed, but for the recording. */
struct us_ledger {
    struct us_recording *recording;
    uint64_t first_time, last_time;     /* as in us_recording, so far */
    US_VEC(struct us_account) accounts; /* by event */
    US_VEC(struct us_ring_loss) ring_losses;
    struct us_ring_loss closing; /* our recorder's last word: what no LOST record had told */
    bool closing_has_overruns;
    struct us_map streams_by_task;
    US_VEC(struct us_throttled_stream) streams;
};

/* Opens an account for each event that has none. These three fail only for want of memory. */
bool us_ledger_cover_events(struct us_ledger *ledger);
/* Takes any record of the kernel's but a sample. */
bool us_ledger_note(struct us_ledger *ledger, const struct us_record *record);
/* Sets the recording's times, `lost` and `losses`, the last cut to `ranges`. Call it once. */
bool us_ledger_settle(struct us_ledger *ledger, const struct us_time_ranges *ranges);
/* What is left of the events' own count of losses, without the periods that late timers made up
 * for. */
uint64_t us_ledger_without_overruns(const struct us_ledger *ledger, uint64_t count);
void us_ledger_free(struct us_ledger *ledger);

void us_ledger_follow_stream(struct us_ledger *ledger, const struct us_record *sample,
                             uint64_t period);

static inline void us_ledger_count(struct us_ledger *ledger, const struct us_record *sample,
                                   uint64_t period)
{
    struct us_account *account = &ledger->accounts.items[sample->event->index];
    account->samples++;
    account->weight += period;
    uint64_t time = sample->time, start = account->spans && period < time ? time - period : time;
    if (time && time < US_MADE_UP_TIME) {
        account->last_time = time;
        ledger->first_time = start - 1 < ledger->first_time - 1 ? start : ledger->first_time;
        ledger->last_time = time > ledger->last_time ? time : ledger->last_time;
    }
    if (ledger->streams.count)
        us_ledger_follow_stream(ledger, sample, period);
}

/* The period of a sample that has been decoded but not parsed. */
static inline uint64_t us_ledger_period(const struct us_ledger *ledger,
                                        const struct us_record *sample)
{
    const struct us_account *account = &ledger->accounts.items[sample->event->index];
    return account->period_offset && account->period_offset + 8 <= sample->bytes.size
               ? us_load64(sample->bytes.data + account->period_offset, sample->event->big_endian)
               : account->fixed_period;
}

#endif
