#include "perfdata/read/ledger.h"

#include "source/event_kind.h"
#include "source/layout.h"
#include "source/records.h"

#include <math.h>

enum {
    MISC_LOST_TO_FILTER = 1 << 15,
    LONGEST_TICK = 10 * 1000 * 1000,
    /* Pauses of one thread within this time are kept as one loss. */
    GRAIN = 50 * 1000 * 1000,
    /* A timer's count of losses may exceed the overruns that its samples show by a few, which
     * came as its thread ended. */
    STRAY_OVERRUNS = 8,
    MOST_RING_LOSSES = 1 << 20,
};

/* One event in one thread, once the kernel has throttled it. */
struct us_throttled_stream {
    uint64_t resumed, weight_since; /* of the last UNTHROTTLE */
    uint64_t paused;                /* zero while it runs */
    double rate;                    /* weight in a nanosecond */
    uint32_t last_loss;
};

static uint64_t rounded(double number)
{
    return number <= 0 ? 0 : number < 0x1p63 ? (uint64_t)llround(number) : UINT64_MAX;
}

static uint64_t less(uint64_t number, uint64_t part)
{
    return number > part ? number - part : 0;
}

bool us_ledger_cover_events(struct us_ledger *ledger)
{
    while (ledger->accounts.count < ledger->recording->events.count) {
        const struct us_attr *attr = &ledger->recording->events.items[ledger->accounts.count]->attr;
        struct us_account account = {.fixed_period = us_attr_fixed_period(attr)};
        if (attr->sample_type & PERF_SAMPLE_PERIOD)
            account.period_offset = us_sample_offset(attr->sample_type, PERF_SAMPLE_PERIOD);
        if (!us_vec_push(&ledger->accounts, account))
            return false;
    }
    return true;
}

void us_ledger_follow_stream(struct us_ledger *ledger, const struct us_record *sample,
                             uint64_t period)
{
    uint32_t index = us_map_get(&ledger->streams_by_task, sample->event->index, sample->tid);
    if (index != US_NONE)
        ledger->streams.items[index].weight_since += period;
}

static struct us_throttled_stream *stream_of(struct us_ledger *ledger,
                                             const struct us_record *record)
{
    uint32_t *index = us_map_at(&ledger->streams_by_task, record->event->index, record->tid);
    if (index && *index == US_NONE &&
        us_vec_push(&ledger->streams, (struct us_throttled_stream){.last_loss = US_NONE}))
        *index = (uint32_t)ledger->streams.count - 1;
    return index && *index != US_NONE ? &ledger->streams.items[*index] : NULL;
}

static void pause_stream(struct us_throttled_stream *stream, uint64_t time)
{
    if (stream->resumed && time > stream->resumed && time - stream->resumed <= LONGEST_TICK)
        stream->rate = (double)stream->weight_since / (double)(time - stream->resumed);
    stream->paused = time;
}

/* The kernel lifts the throttle at the next tick, or when the thread next runs. A pause longer
 * than a tick was thus mostly spent off the CPU, and counts as long as the one before it. */
static uint64_t pause_on_cpu(struct us_account *account, uint64_t pause)
{
    if (pause <= LONGEST_TICK)
        account->usual_pause = pause;
    return account->usual_pause;
}

static bool add_pause(struct us_ledger *ledger, const struct us_record *record,
                      struct us_throttled_stream *stream)
{
    struct us_recording *recording = ledger->recording;
    struct us_account *account = &ledger->accounts.items[record->event->index];
    uint64_t pause = pause_on_cpu(account, record->time - stream->paused);
    uint64_t interval = us_event_interval(record->event);
    double rate = us_event_is_timer(record->event) ? 1 : stream->rate;
    if (rate <= 0 && interval && account->samples)
        rate = (double)account->weight / (double)account->samples / (double)interval;
    struct us_loss loss = {.event = record->event->index,
                           .pid = record->pid,
                           .tid = record->tid,
                           .start = stream->paused,
                           .end = stream->paused + pause,
                           .weight = rounded(rate * (double)pause)};
    recording->throttled_time += pause;
    if (stream->last_loss != US_NONE) {
        struct us_loss *last = &recording->losses.items[stream->last_loss];
        if (loss.end >= last->end && loss.end - last->start < GRAIN) {
            last->end = loss.end;
            last->weight += loss.weight;
            return true;
        }
    }
    stream->last_loss = (uint32_t)recording->losses.count;
    return us_vec_push(&recording->losses, loss);
}

static bool note_throttle(struct us_ledger *ledger, const struct us_record *record)
{
    struct us_throttled_stream *stream = stream_of(ledger, record);
    if (!stream)
        return false;
    if (record->type == PERF_RECORD_THROTTLE) {
        ledger->recording->throttles++;
        pause_stream(stream, record->time);
        return true;
    }
    bool added =
        !stream->paused || record->time <= stream->paused || add_pause(ledger, record, stream);
    stream->paused = stream->weight_since = 0;
    stream->resumed = record->time;
    return added;
}

/* Every event gets a part of each, so past a number of them the last one grows instead. */
static bool note_ring_loss(struct us_ledger *ledger, struct us_ring_loss loss)
{
    size_t count = ledger->ring_losses.count;
    if (!count || count * ledger->recording->events.count < MOST_RING_LOSSES)
        return !loss.samples || us_vec_push(&ledger->ring_losses, loss);
    ledger->ring_losses.items[count - 1].samples += loss.samples;
    ledger->ring_losses.items[count - 1].time = loss.time;
    return true;
}

static bool is_ours(const struct us_recording *recording)
{
    return recording->recorder_version && strstr(recording->recorder_version, "unspool");
}

static bool note_lost(struct us_ledger *ledger, const struct us_record *record)
{
    struct us_ring_loss loss = {record->time, us_record_lost(record)};
    /* The closing record names no task. It had zeros there while it included overruns, as has a
     * record of the kernel's from an idle CPU; so only the last such one is taken for it. */
    if ((record->pid && record->pid != US_NO_TASK) || !is_ours(ledger->recording))
        return note_ring_loss(ledger, loss);
    struct us_ring_loss earlier = ledger->closing;
    ledger->closing = loss;
    ledger->closing_has_overruns = !record->pid;
    return note_ring_loss(ledger, earlier);
}

bool us_ledger_note(struct us_ledger *ledger, const struct us_record *record)
{
    if (record->type == PERF_RECORD_LOST)
        return note_lost(ledger, record);
    if (record->type == PERF_RECORD_THROTTLE || record->type == PERF_RECORD_UNTHROTTLE)
        return us_ledger_cover_events(ledger) && note_throttle(ledger, record);
    if (record->type != PERF_RECORD_LOST_SAMPLES || (record->misc & MISC_LOST_TO_FILTER))
        return true;
    if (!us_ledger_cover_events(ledger))
        return false;
    /* When it finishes, perf adds each event's count, without a time. The others are samples that
     * the hardware dropped. */
    uint64_t count = us_record_lost(record);
    if (!record->time && (record->event->attr.read_format & US_FORMAT_LOST)) {
        ledger->accounts.items[record->event->index].counted += count;
        return true;
    }
    ledger->recording->lost += count;
    return us_vec_push(&ledger->recording->losses, (struct us_loss){.event = record->event->index,
                                                                    .pid = US_NO_TASK,
                                                                    .tid = US_NO_TASK,
                                                                    .start = record->time,
                                                                    .end = record->time,
                                                                    .samples = count});
}

static const struct us_event *event_at(const struct us_ledger *ledger, size_t index)
{
    return ledger->recording->events.items[index];
}

static uint64_t timer_period(const struct us_event *event)
{
    return us_event_is_timer(event) && !us_event_measures_spans(event) ? us_event_interval(event)
                                                                       : 0;
}

/* Newer kernels add the periods that a late timer skipped to its next sample, and also count them
 * as lost. */
static uint64_t overruns(const struct us_ledger *ledger, size_t index)
{
    const struct us_account *account = &ledger->accounts.items[index];
    uint64_t period = timer_period(event_at(ledger, index));
    return period ? less(account->weight / period, account->samples) : 0;
}

static uint64_t without_overruns(uint64_t count, uint64_t overrun_count)
{
    uint64_t rest = less(count, overrun_count);
    return overrun_count && rest <= STRAY_OVERRUNS + overrun_count / 64 ? 0 : rest;
}

uint64_t us_ledger_without_overruns(const struct us_ledger *ledger, uint64_t count)
{
    uint64_t all = 0;
    for (size_t i = 0; i < ledger->accounts.count; i++)
        all += overruns(ledger, i);
    return without_overruns(count, all);
}

static double mean_period(const struct us_ledger *ledger, size_t index)
{
    const struct us_account *account = &ledger->accounts.items[index];
    if (account->samples)
        return (double)account->weight / (double)account->samples;
    uint64_t period = timer_period(event_at(ledger, index));
    return (double)(period ? period : account->fixed_period);
}

/* What the whole file tells. */
struct balance {
    uint64_t samples, in_rings;
    uint64_t counted; /* by the events themselves, less overruns; else what the rings tell */
    bool by_event, from_counts;
};

static struct balance strike_balance(const struct us_ledger *ledger)
{
    struct balance balance = {0};
    uint64_t gross = 0;
    for (size_t i = 0; i < ledger->ring_losses.count; i++)
        balance.in_rings += ledger->ring_losses.items[i].samples;
    for (size_t i = 0; i < ledger->accounts.count; i++) {
        const struct us_account *account = &ledger->accounts.items[i];
        balance.samples += account->samples;
        balance.counted += without_overruns(account->counted, overruns(ledger, i));
        gross += account->counted;
    }
    balance.by_event = gross && gross >= balance.in_rings;
    balance.from_counts = balance.by_event || ledger->closing.samples;
    if (!balance.by_event)
        balance.counted =
            balance.in_rings + (ledger->closing_has_overruns
                                    ? us_ledger_without_overruns(ledger, ledger->closing.samples)
                                    : ledger->closing.samples);
    return balance;
}

/* The events share their ring buffers, and are taken to lose samples as often as they have them. */
static double share_of(const struct us_ledger *ledger, const struct balance *balance, size_t index)
{
    const struct us_account *account = &ledger->accounts.items[index];
    if (balance->by_event)
        return account->samples
                   ? (double)without_overruns(account->counted, overruns(ledger, index))
                   : 0;
    return (double)balance->counted *
           (balance->samples ? (double)account->samples / (double)balance->samples : !index);
}

static bool spread_over_time(struct us_ledger *ledger, const struct balance *balance, size_t index)
{
    double samples = share_of(ledger, balance, index);
    if (samples <= 0)
        return true;
    const struct us_event *event = event_at(ledger, index);
    /* An event's own count includes the overruns of the samples that it lost. */
    double period = balance->from_counts && overruns(ledger, index) ? (double)timer_period(event)
                                                                    : mean_period(ledger, index);
    double interval = (double)us_event_interval(event);
    uint64_t all = balance->counted > balance->in_rings ? balance->counted : balance->in_rings;
    /* What no LOST record tells of was lost at the end: the kernel writes one only with the next
     * record that fits. */
    for (size_t i = 0; i <= ledger->ring_losses.count; i++) {
        bool at_end = i == ledger->ring_losses.count;
        struct us_ring_loss part = at_end ? (struct us_ring_loss){0, all - balance->in_rings}
                                          : ledger->ring_losses.items[i];
        double count = samples * (double)part.samples / (double)all;
        uint64_t length = rounded(count * interval);
        if (at_end)
            part.time = ledger->closing.time ? ledger->closing.time
                                             : ledger->accounts.items[index].last_time + length;
        struct us_loss loss = {.event = (uint32_t)index,
                               .pid = US_NO_TASK,
                               .tid = US_NO_TASK,
                               .start = less(part.time, length),
                               .end = part.time,
                               .samples = rounded(count),
                               .weight = rounded(count * period)};
        if (loss.weight && !us_vec_push(&ledger->recording->losses, loss))
            return false;
    }
    return true;
}

static double share_in(const struct us_loss *loss, const struct us_time_ranges *ranges)
{
    double share = !ranges->count;
    for (size_t i = 0; i < ranges->count; i++) {
        struct us_time_range range = ranges->items[i];
        uint64_t first = loss->start > range.first ? loss->start : range.first;
        uint64_t last = loss->end < range.last ? loss->end : range.last;
        if (first <= last)
            share += loss->end > loss->start
                         ? (double)(last - first) / (double)(loss->end - loss->start)
                         : 1;
    }
    return share;
}

bool us_ledger_settle(struct us_ledger *ledger, const struct us_time_ranges *ranges)
{
    struct us_recording *recording = ledger->recording;
    if (!us_ledger_cover_events(ledger))
        return false;
    recording->first_time = ledger->first_time;
    recording->last_time = ledger->last_time;
    /* So far, each loss has either its samples or its weight. */
    for (size_t i = 0; i < recording->losses.count; i++) {
        struct us_loss *loss = &recording->losses.items[i];
        double period = fmax(mean_period(ledger, loss->event), 1);
        if (loss->samples)
            loss->weight = rounded((double)loss->samples * period);
        else
            loss->samples = rounded((double)loss->weight / period);
    }
    struct balance balance = strike_balance(ledger);
    recording->lost += balance.counted > balance.in_rings ? balance.counted : balance.in_rings;
    for (size_t i = 0; i < ledger->accounts.count; i++)
        if (!spread_over_time(ledger, &balance, i))
            return false;
    size_t kept = 0;
    for (size_t i = 0; i < recording->losses.count; i++) {
        struct us_loss loss = recording->losses.items[i];
        double share = share_in(&loss, ranges);
        loss.weight = rounded((double)loss.weight * share);
        loss.samples = rounded(fmax((double)loss.samples * share, 1));
        if (loss.weight)
            recording->losses.items[kept++] = loss;
    }
    recording->losses.count = kept;
    return true;
}

void us_ledger_free(struct us_ledger *ledger)
{
    us_vec_free(&ledger->accounts);
    us_vec_free(&ledger->ring_losses);
    us_vec_free(&ledger->streams);
    us_map_free(&ledger->streams_by_task);
}
