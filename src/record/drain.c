#include "record/drain.h"

#include "object/find/finder.h"
#include "perfdata/encode.h"
#include "record/bpf/journal.h"
#include "record/waits.h"
#include "runtime/detect.h"
#include "sys/threads.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    ROUND_MILLISECONDS = 100,
    RARE_MILLISECONDS = 10, /* samples this far apart can wait for the clock */
    /* A record is released one round after it was seen, and a new mapping should not wait. */
    HURRIED_MICROSECONDS = 2000,
    /* For a while after a new binary has run, since the next may be deleted as soon as it ends. */
    VIGILANT_MICROSECONDS = 250,
    VIGILANT_SECONDS = 2,
    /* The system's libraries stay where they are, so at a low rate those can wait longer. */
    LEISURELY_MICROSECONDS = 25000,
    /* A journal wakes nobody as it fills. */
    BUSY_JOURNAL_MILLISECONDS = 20,
};

struct watch {
    size_t counter; /* the one that is polled; those before it have hung up */
    uint64_t lost;
    struct us_labeller labeller;
};

struct work {
    struct us_drain *drain;
    struct us_channel *channels;
    size_t count;
    struct watch *watches;
    struct pollfd *polled; /* one for each channel, then the stop signal and the commands */
    uint8_t *scratch;
    struct us_journal_reader switches;
    uint64_t vigilant_until, reported_at;
    bool found_news, found_urgent, hurried, overloaded, out_of_memory;
};

/* A dump fills its whole room in the ring, however shallow the stack. Copy only what is valid, and
 * under overload only the top of that. */
static bool copy_sample(const struct work *work, struct us_bytes bytes,
                        const struct us_sample_fields *sample)
{
    struct us_words regs = sample->user_regs.values;
    size_t dump_at = (size_t)(regs.data - bytes.data) + 8 * (size_t)regs.count + 8;
    size_t rest_at = dump_at + sample->stack_room + 8;
    bool cut = work->overloaded && sample->stack.size > US_CUT_DUMP_SIZE;
    uint64_t valid = cut ? US_CUT_DUMP_SIZE : sample->stack.size;
    /* An empty dump keeps some room, or the field that says so would have to go too. */
    uint64_t room = cut ? valid : valid / 8 * 8 + 8;
    uint16_t size = (uint16_t)(dump_at + room + 8 + bytes.size - rest_at);
    uint8_t *copy = us_backlog_append(work->drain->backlog, size);
    if (!copy)
        return false;
    memset(copy + dump_at + room - 8, 0, 8);
    memcpy(copy, bytes.data, dump_at + (size_t)valid);
    memcpy(copy + dump_at + room, &valid, sizeof valid);
    memcpy(copy + dump_at + room + 8, bytes.data + rest_at, bytes.size - rest_at);
    memcpy(copy + offsetof(struct perf_event_header, size), &size, sizeof size);
    memcpy(copy + dump_at - 8, &room, sizeof room);
    return true;
}

static bool maps_plain_library(const struct us_record *record)
{
    struct us_mmap_fields mmap;
    return record->type == PERF_RECORD_MMAP2 && us_parse_mmap(record, &mmap) &&
           us_is_packaged(mmap.path) && !us_may_be_runtime(mmap.path);
}

static bool copy_switch(struct work *work, struct us_bytes bytes)
{
    uint8_t *copy = us_backlog_append(work->drain->backlog, bytes.size);
    if (!copy)
        return false;
    memcpy(copy, bytes.data, bytes.size);
    uint32_t type = US_RECORD_LOST_SWITCHES;
    if (us_load32(copy, US_HOST_BIG_ENDIAN) == PERF_RECORD_LOST)
        memcpy(copy, &type, sizeof type);
    return true;
}

static bool copy_record(struct work *work, struct watch *watch, bool has_samples,
                        struct us_bytes bytes)
{
    struct us_record record;
    struct us_sample_fields sample;
    if (!us_record_decode(work->drain->recording, bytes, &record) || !record.event)
        return true;
    if (!has_samples && us_pins_add(work->drain->pins, &record))
        work->vigilant_until = us_now() + VIGILANT_SECONDS * US_SECOND;
    work->found_urgent = work->found_urgent || (!has_samples && !maps_plain_library(&record));
    if (record.type == PERF_RECORD_LOST)
        watch->lost += us_record_lost(&record);
    /* Readers would take lost mappings for lost samples, and give them weight. */
    if (record.type == PERF_RECORD_LOST && !has_samples)
        return true;
    const struct us_piece_format *pieces = &work->drain->collector->format;
    struct us_bytes piece = us_piece_in(pieces, &record);
    bool was_switch;
    if (!us_journal_take_piece(&work->switches, piece, &was_switch))
        return false;
    if (was_switch)
        return true;
    if (record.type == PERF_RECORD_SAMPLE && !piece.size && us_parse_sample(&record, &sample) &&
        sample.user_regs.values.count && sample.stack_room > US_DUMP_LABEL_SIZE &&
        (sample.stack.size < sample.stack_room ||
         (work->overloaded && sample.stack.size > US_CUT_DUMP_SIZE)))
        return copy_sample(work, bytes, &sample);
    uint8_t *copy = us_backlog_append(work->drain->backlog, bytes.size);
    if (!copy)
        return false;
    memcpy(copy, bytes.data, bytes.size);
    if (pieces->cookie)
        us_label_record(pieces, &watch->labeller, &record, copy);
    return true;
}

/* Records are released a round after they were seen. At a low rate most rounds have nothing
 * urgent, and are not worth waking another thread for. */
static bool end_round(struct work *work, bool found_before)
{
    uint64_t now = us_now();
    if (!work->found_news && !found_before && !work->drain->has_waits &&
        now - work->reported_at < ROUND_MILLISECONDS * US_MILLISECOND / 4 * 3)
        return true;
    work->reported_at = now;
    return us_backlog_end_round(work->drain->backlog);
}

static bool is_tracking(const struct us_channel *channel)
{
    return !channel->has_samples && !channel->has_only_switches;
}

static bool drain_round(struct work *work, bool with_samples)
{
    size_t threshold = work->overloaded ? US_RELIEF_BYTES : US_OVERLOAD_BYTES;
    work->overloaded =
        work->drain->may_cut_dumps && us_backlog_size(work->drain->backlog) > threshold;
    bool found_before = work->found_news;
    bool samples_are_news = work->drain->hasty_rounds ||
                            work->drain->sample_interval < RARE_MILLISECONDS * US_MILLISECOND;
    work->found_news = work->found_urgent = work->hurried = work->switches.is_busy = false;
    us_pins_expire(work->drain->pins);
    for (size_t i = 0; i < work->count; i++) {
        struct us_channel *channel = &work->channels[i];
        if (!is_tracking(channel) && !with_samples)
            continue;
        us_ring_refresh(&channel->ring);
        for (struct us_bytes bytes; (bytes = us_ring_peek(&channel->ring, work->scratch)).size;) {
            if (!(channel->has_only_switches
                      ? copy_switch(work, bytes)
                      : copy_record(work, &work->watches[i], channel->has_samples, bytes)))
                return false;
            us_ring_consume(&channel->ring, bytes.size);
            work->found_news |= work->found_urgent || (channel->has_samples && samples_are_news);
            work->hurried |= is_tracking(channel);
        }
        struct us_wire_journal *journals = work->drain->collector->journals;
        if (journals && channel->has_samples &&
            !us_journal_drain(&work->switches, &journals[channel->cpu]))
            return false;
    }
    /* The samples that stay in the kernel may be older than what was just copied. */
    return !with_samples || end_round(work, found_before);
}

static unsigned round_milliseconds(struct us_drain *drain)
{
    if (!drain->hasty_rounds)
        return ROUND_MILLISECONDS;
    drain->hasty_rounds--;
    return drain->hasty_milliseconds;
}

static uint64_t hurried_microseconds(const struct work *work, uint64_t now)
{
    uint64_t leisure = work->drain->sample_interval / 2 / 1000;
    if (now < work->vigilant_until)
        return VIGILANT_MICROSECONDS;
    return work->found_urgent || leisure < HURRIED_MICROSECONDS ? HURRIED_MICROSECONDS
           : leisure < LEISURELY_MICROSECONDS                   ? leisure
                                                                : LEISURELY_MICROSECONDS;
}

static struct timespec time_to_wait(const struct work *work)
{
    uint64_t due = us_control_due(work->drain->control), now = us_now();
    uint64_t wait = work->hurried ? hurried_microseconds(work, now) * 1000
                                  : round_milliseconds(work->drain) * US_MILLISECOND;
    if (work->switches.is_busy && wait > BUSY_JOURNAL_MILLISECONDS * US_MILLISECOND)
        wait = BUSY_JOURNAL_MILLISECONDS * US_MILLISECOND;
    if (work->drain->deadline && work->drain->deadline < due)
        due = work->drain->deadline;
    uint64_t left = now < due ? due - now : 0;
    wait = left < wait ? left + US_MILLISECOND : wait;
    return (struct timespec){(time_t)(wait / US_SECOND), (long)(wait % US_SECOND)};
}

static uint64_t time_of_records(const struct us_drain *drain)
{
    struct timespec now;
    clock_gettime(drain->clock, &now);
    return (uint64_t)now.tv_sec * US_SECOND + (uint64_t)now.tv_nsec;
}

static void pause_or_resume(void *context, bool paused)
{
    struct work *work = context;
    const struct us_drain *drain = work->drain;
    struct us_stamp stamp = {drain->first_event, time_of_records(drain), 0};
    us_counters_pause(drain->counters, paused);
    struct us_encoder out = {.big_endian = US_HOST_BIG_ENDIAN};
    us_encode_lost(&out, &stamp, 0);
    uint8_t *copy = out.failed ? NULL : us_backlog_append(drain->backlog, out.bytes.count);
    uint32_t type = paused ? US_RECORD_PAUSE : US_RECORD_RESUME;
    if (copy)
        memcpy(memcpy(copy, out.bytes.items, out.bytes.count), &type, sizeof type);
    work->out_of_memory |= !copy;
    us_encoder_free(&out);
}

/* Any counter of a channel tells when its ring fills, so one will do until its task has exited.
 * False once it is time to stop. */
static bool await_round(struct work *work)
{
    for (size_t i = 0; i < work->count; i++) {
        const struct us_channel *channel = &work->channels[i];
        size_t counter = work->watches[i].counter;
        bool wanted = counter < channel->counters.count && !(is_tracking(channel) && work->hurried);
        work->polled[i] = (struct pollfd){
            .fd = wanted ? channel->counters.items[counter].descriptor : -1, .events = POLLIN};
    }
    work->polled[work->count] = (struct pollfd){.fd = work->drain->stop_signal, .events = POLLIN};
    struct us_control *control = work->drain->control;
    work->polled[work->count + 1] =
        (struct pollfd){.fd = control->listens ? control->commands : -1, .events = POLLIN};
    struct timespec wait = time_to_wait(work);
    if (ppoll(work->polled, work->count + 2, &wait, NULL) < 0 && errno != EINTR) {
        work->drain->failure = errno;
        return false;
    }
    bool alive = false;
    for (size_t i = 0; i < work->count; i++) {
        const struct us_channel *channel = &work->channels[i];
        work->watches[i].counter += (work->polled[i].revents & (POLLHUP | POLLERR)) != 0;
        alive |= channel->has_samples && work->watches[i].counter < channel->counters.count;
    }
    return alive && !work->polled[work->count].revents &&
           us_control_run(control, (struct us_controlled){pause_or_resume, work}) &&
           (!work->drain->deadline || us_now() < work->drain->deadline);
}

static void count_losses(struct work *work)
{
    for (size_t i = 0; i < work->count; i++) {
        uint64_t reported = work->watches[i].lost;
        uint64_t counted =
            us_channel_lost(&work->channels[i]) + us_collector_lost(work->drain->collector, i);
        uint64_t unreported = counted > reported ? counted - reported : 0;
        if (work->channels[i].has_samples)
            work->drain->unreported_loss += unreported;
        else
            work->drain->tracking_loss += reported + unreported;
    }
}

static bool drain_until_stopped(struct work *work)
{
    struct us_drain *drain = work->drain;
    while (await_round(work))
        if (!drain_round(work, us_backlog_size(drain->backlog) < US_MAX_BACKLOG))
            return false;
    work->switches.end = drain->end_time = time_of_records(drain);
    us_counters_disable(drain->counters);
    work->found_news = true; /* the last round is never left out */
    if (work->out_of_memory || !drain_round(work, true))
        return false;
    count_losses(work);
    return true;
}

static void *run(void *context)
{
    struct us_drain *drain = context;
    size_t count = drain->counters->channels.count;
    struct work work = {
        .drain = drain,
        .channels = drain->counters->channels.items,
        .count = count,
        .watches = calloc(count, sizeof *work.watches),
        .polled = calloc(count + 2, sizeof *work.polled),
        .scratch = malloc(US_RECORD_MAX),
        .switches = {drain->backlog, drain->first_event, drain->control->start, .end = UINT64_MAX},
    };
    if (!work.watches || !work.polled || !work.scratch || !drain_until_stopped(&work))
        drain->failure = ENOMEM;
    us_encoder_free(&work.switches.record);
    free(work.scratch);
    free(work.polled);
    free(work.watches);
    us_backlog_close(drain->backlog);
    return NULL;
}

bool us_drain_start(struct us_drain *drain, struct us_error *error)
{
    drain->stop_signal = eventfd(0, EFD_CLOEXEC);
    if (drain->stop_signal < 0)
        return us_fail_errno(error, "cannot start recording");
    drain->started = us_thread_start(&drain->thread, run, drain, error);
    if (!drain->started)
        close(drain->stop_signal);
    return drain->started;
}

void us_drain_hurry(struct us_drain *drain, unsigned milliseconds)
{
    if (milliseconds >= ROUND_MILLISECONDS)
        return;
    if (drain->hasty_rounds && milliseconds > drain->hasty_milliseconds)
        return;
    drain->hasty_milliseconds = milliseconds;
    drain->hasty_rounds = 1000 / milliseconds;
}

void us_drain_stop(struct us_drain *drain)
{
    if (drain->started)
        eventfd_write(drain->stop_signal, 1);
}

void us_drain_join(struct us_drain *drain)
{
    if (!drain->started)
        return;
    us_drain_stop(drain);
    pthread_join(drain->thread, NULL);
    close(drain->stop_signal);
    drain->started = false;
}
