#include "session/watch.h"

#include "object/cache/save.h"
#include "perfdata/read/ledger.h"
#include "profile/losses.h"
#include "record/system.h"
#include "session/flight_recorder.h"
#include "session/recall.h"
#include "source/format.h"

#include <fcntl.h>
#include <unistd.h>

enum { SEGMENTS_IN_A_WINDOW = 4, ZSTD_LEVEL = 1 };

struct us_watch {
    struct us_live_session *session;
    uint64_t length;
    uint64_t time, start; /* of the latest step, and of the window */
    uint64_t refreshed_at, segment_due;
    bool paused;

    /* A view reads `shown` between refreshes, so new samples gather apart. */
    struct us_tally shown, fresh;
    struct us_recording recording; /* the session's, but for the losses among the fresh samples */
    struct us_ledger ledger;

    struct us_step_writer out;
    struct us_recall recall;
    struct us_flight_recorder flight;
};

static bool start_tally(struct us_watch *watch, struct us_tally *tally)
{
    return us_tally_init(tally, watch->out.pipeline, (struct us_tally_options){.timeline = true});
}

static bool start_fresh(struct us_watch *watch)
{
    watch->recording = *us_pipeline_recording(watch->out.pipeline);
    watch->ledger = (struct us_ledger){.recording = &watch->recording};
    return start_tally(watch, &watch->fresh) && us_ledger_cover_events(&watch->ledger);
}

static void drop_fresh(struct us_watch *watch)
{
    us_tally_free(&watch->fresh);
    us_ledger_free(&watch->ledger);
    us_vec_free(&watch->recording.losses);
}

static bool begin_segment(struct us_watch *watch, struct us_error *error)
{
    struct us_writer_options writer = {.fd = us_flight_begin_segment(&watch->flight, error),
                                       .name = "to memory",
                                       .zstd_level = ZSTD_LEVEL};
    watch->segment_due = watch->time + watch->length / SEGMENTS_IN_A_WINDOW;
    us_roster_start_file(&watch->recall.roster);
    return writer.fd >= 0 && us_step_writer_open(&watch->out, writer, error);
}

static bool end_segment(struct us_watch *watch, struct us_error *error)
{
    if (!us_step_writer_finish(&watch->out, error))
        return false;
    us_flight_end_segment(&watch->flight, watch->time, us_writer_size(watch->out.writer));
    us_step_writer_close(&watch->out);
    /* The last segment stays, even if it is empty. */
    us_flight_forget(&watch->flight, watch->start < watch->time ? watch->start : watch->time,
                     UINT64_MAX);
    return true;
}

struct us_watch *us_watch_create(struct us_live_session *session,
                                 const struct us_live_options *live, uint64_t window,
                                 struct us_error *error)
{
    struct us_watch *watch = calloc(1, sizeof *watch);
    if (!watch) {
        us_fail_memory(error);
        return NULL;
    }
    watch->session = session;
    watch->length = window;
    watch->time = watch->start = watch->refreshed_at = us_now();
    watch->out =
        (struct us_step_writer){.pipeline = us_live_session_pipeline(session), .live = live};
    if (((start_tally(watch, &watch->shown) && start_fresh(watch)) || us_fail_memory(error)) &&
        begin_segment(watch, error))
        return watch;
    us_watch_destroy(watch);
    return NULL;
}

void us_watch_destroy(struct us_watch *watch)
{
    if (!watch)
        return;
    us_tally_free(&watch->shown);
    drop_fresh(watch);
    us_step_writer_close(&watch->out);
    us_recall_free(&watch->recall);
    us_flight_free(&watch->flight);
    free(watch);
}

static bool add_step(struct us_watch *watch, const struct us_step *step)
{
    if (!step->sample)
        return !step->record->event || us_ledger_note(&watch->ledger, step->record);
    us_ledger_count(&watch->ledger, step->record, step->sample->fields.period);
    return us_tally_add(&watch->fresh, step->sample);
}

static bool take_step(struct us_watch *watch, const struct us_step *step, struct us_error *error)
{
    return us_recall_write(&watch->recall, &watch->out, step, error) &&
           (watch->paused || add_step(watch, step) || us_fail_memory(error));
}

enum us_next us_watch_advance(struct us_watch *watch, struct us_error *error)
{
    struct us_step step;
    enum us_next next;
    while ((next = us_live_session_step(watch->session, &step, error)) == US_NEXT_ITEM) {
        if (step.record->time > watch->time)
            watch->time = step.record->time;
        if (step.record->type == US_RECORD_IDLE)
            break;
        if (!take_step(watch, &step, error))
            return US_NEXT_FAILED;
    }
    bool is_due = next == US_NEXT_ITEM && !watch->paused && watch->time >= watch->segment_due;
    return !is_due || (end_segment(watch, error) && begin_segment(watch, error)) ? next
                                                                                 : US_NEXT_FAILED;
}

static bool move_window(struct us_watch *watch)
{
    if (watch->time > watch->start && watch->time - watch->start > watch->length)
        watch->start = watch->time - watch->length;
    watch->refreshed_at = watch->time;
    watch->fresh.recording = &watch->recording;
    if (!us_tally_finish(&watch->fresh) ||
        !us_ledger_settle(&watch->ledger, &(struct us_time_ranges){0}) ||
        !us_tally_add_losses(&watch->fresh) ||
        !us_tally_merge(&watch->shown, &watch->fresh, NULL) ||
        (watch->shown.first_time < watch->start &&
         !us_tally_forget_before(&watch->shown, watch->start)))
        return false;
    drop_fresh(watch);
    return start_fresh(watch);
}

bool us_watch_refresh(struct us_watch *watch, struct us_window *window, struct us_error *error)
{
    if (!watch->paused && !move_window(watch))
        return us_fail_memory(error);
    uint64_t end = watch->refreshed_at;
    *window = (struct us_window){&watch->shown, end > watch->start ? end - watch->start : 0};
    return true;
}

void us_watch_clear(struct us_watch *watch)
{
    if (!watch->paused)
        watch->start = watch->time + 1;
}

/* A window with a gap in it would understate every cost, so it starts again. */
bool us_watch_pause(struct us_watch *watch, bool paused, struct us_error *error)
{
    watch->paused = paused;
    us_watch_clear(watch);
    return paused ? end_segment(watch, error) : begin_segment(watch, error);
}

static bool save_binaries(const struct us_tally *tally, const char *path, uint64_t *copied,
                          struct us_error *error)
{
    struct us_saving saving = {
        .cache = us_store_options(us_pipeline_store(tally->pipeline))->buildid_dir};
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    us_ledger_name(&saving.ledger, descriptor, 0);
    if (descriptor >= 0)
        close(descriptor);
    uint64_t mark = us_now();
    bool saved = true;
    for (size_t i = 0; saved && saving.cache && i < tally->location_count; i++) {
        const struct us_binary *binary = tally->locations[i].binary;
        if (binary && binary->object && us_object_mark(binary->object, mark))
            saved = us_object_save(binary->object, &saving, error);
    }
    *copied = saving.copied_bytes;
    return saved;
}

bool us_watch_save(struct us_watch *watch, const char *path, uint64_t *copied,
                   struct us_error *error)
{
    if (!watch->paused && !end_segment(watch, error))
        return false;
    uint64_t size;
    bool saved = us_flight_write(&watch->flight, watch->start, path, 0, &size, error) &&
                 save_binaries(&watch->shown, path, copied, error);
    return (watch->paused || begin_segment(watch, error)) && saved;
}
