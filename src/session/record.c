#include "session/record.h"

#include "record/system.h"
#include "session/parts.h"
#include "source/format.h"

#include <sys/stat.h>
#include <unistd.h>

enum {
    CHECKPOINT_MILLISECONDS = 400,
    /* Once the recording is over, a reader that takes nothing for this long is given up on. */
    PATIENCE_MILLISECONDS = 3000,
    SHORTEST_SEGMENT_MILLISECONDS = 250,
};

#define NEVER UINT64_MAX

struct recorder {
    const struct us_record_options *options;
    struct us_record_status *status;
    struct us_live_session *session;
    struct us_parts parts;
    uint64_t checkpoint_time, over_time;
    uint64_t time; /* of the latest step */
    /* The times of the steps before which these are due. */
    uint64_t file_due, request_due, segment_due;
};

static bool keep_waiting(void *context, uint64_t stalled_since)
{
    struct recorder *recorder = context;
    if (!us_live_session_is_over(recorder->session))
        return true;
    uint64_t now = us_now();
    if (!recorder->over_time)
        recorder->over_time = now;
    uint64_t since = stalled_since > recorder->over_time ? stalled_since : recorder->over_time;
    return now - since < PATIENCE_MILLISECONDS * US_MILLISECOND;
}

static void plan_segment(struct recorder *recorder)
{
    uint64_t keep = recorder->options->rotation.keep, length = keep / US_SEGMENTS_IN_A_WINDOW;
    uint64_t shortest = SHORTEST_SEGMENT_MILLISECONDS * US_MILLISECOND;
    recorder->segment_due = keep ? recorder->time + (length > shortest ? length : shortest) : NEVER;
}

static bool begin(struct recorder *recorder, const struct us_live_options *live,
                  struct us_error *error)
{
    const struct us_record_options *options = recorder->options;
    uint64_t length = options->rotation.nanoseconds;
    recorder->checkpoint_time = us_now();
    recorder->time = us_live_session_time(recorder->session);
    recorder->file_due = length ? recorder->time + length : NEVER;
    recorder->request_due = NEVER;
    plan_segment(recorder);
    struct us_step_writer out = {.pipeline = us_live_session_pipeline(recorder->session),
                                 .live = live,
                                 .copies = !options->no_copies,
                                 .copying.lifetime = 2 * options->rotation.keep};
    if (us_parts_open(&recorder->parts, options, recorder->status, out,
                      (struct us_patience){keep_waiting, recorder}, error) &&
        us_live_session_start(recorder->session, error) &&
        us_parts_confirm(&recorder->parts, error))
        return true;
    us_parts_undo(&recorder->parts);
    return false;
}

static bool switch_if_due(struct recorder *recorder, struct us_error *error)
{
    const struct us_rotation *rotation = &recorder->options->rotation;
    uint64_t time = recorder->time;
    bool due = time >= recorder->request_due, full;
    if (due)
        recorder->request_due = NEVER;
    if (time >= recorder->file_due) {
        recorder->file_due +=
            ((time - recorder->file_due) / rotation->nanoseconds + 1) * rotation->nanoseconds;
        /* Empty files would push out those that tell something. */
        due |= recorder->parts.samples || rotation->keep;
    }
    if (!us_parts_check_full(&recorder->parts, &full, error))
        return false;
    if (!due && !full && time < recorder->segment_due)
        return true;
    if (!rotation->on) {
        recorder->status->reached_max_size = true;
        us_live_session_stop(recorder->session);
        return true;
    }
    plan_segment(recorder);
    return us_parts_switch(&recorder->parts, time, due, error);
}

static bool do_chores(struct recorder *recorder, struct us_error *error)
{
    const struct us_record_options *options = recorder->options;
    uint64_t now = us_now();
    us_parts_refresh_status(&recorder->parts);
    if (options->rotation.on && recorder->request_due == NEVER && options->wants_new_file &&
        options->wants_new_file(options->session.context))
        recorder->request_due = us_live_session_time(recorder->session);
    if (now - recorder->checkpoint_time < CHECKPOINT_MILLISECONDS * US_MILLISECOND)
        return true;
    recorder->checkpoint_time = now;
    return us_parts_checkpoint(&recorder->parts, error);
}

static void leave_out(struct us_live_status *status, const struct us_sample *sample)
{
    if (!sample)
        return;
    status->samples--;
    if (sample->raw)
        status->raw--;
    else
        status->ends[sample->end]--;
}

static bool take_step(struct recorder *recorder, const struct us_step *step, struct us_error *error)
{
    const struct us_record_options *options = recorder->options;
    if (step->record->time > recorder->time)
        recorder->time = step->record->time;
    if ((options->rotation.on || options->max_bytes) && !recorder->status->reached_max_size &&
        !switch_if_due(recorder, error))
        return false;
    if (step->record->type == US_RECORD_IDLE)
        return do_chores(recorder, error);
    if (recorder->status->reached_max_size) {
        leave_out(&recorder->status->session, step->sample);
        return true;
    }
    return us_parts_write(&recorder->parts, step, error);
}

static bool write_steps(struct recorder *recorder, struct us_error *error)
{
    struct us_step step;
    enum us_next next;
    while ((next = us_live_session_step(recorder->session, &step, error)) == US_NEXT_ITEM)
        if (!take_step(recorder, &step, error))
            return false;
    return next == US_NEXT_DONE && us_parts_finish(&recorder->parts, recorder->time, error);
}

/* By whatever name, such as /dev/stdout. */
static bool is_standard_output(const char *path)
{
    struct stat ours, named;
    return !strcmp(path, "-") ||
           (!fstat(STDOUT_FILENO, &ours) && !stat(path, &named) && !S_ISCHR(named.st_mode) &&
            ours.st_dev == named.st_dev && ours.st_ino == named.st_ino);
}

bool us_record(const struct us_record_options *options, struct us_record_status *status,
               struct us_error *error)
{
    *status = (struct us_record_status){0};
    struct us_live_session_options sampling = options->session;
    sampling.spare_stdout = is_standard_output(us_record_path(options));
    struct recorder recorder = {.options = options,
                                .status = status,
                                .session =
                                    us_live_session_open(&sampling, &status->session, error)};
    if (!recorder.session)
        return false;
    bool began = begin(&recorder, &sampling.live, error);
    bool ok = began && write_steps(&recorder, error);
    if (began)
        us_parts_refresh_status(&recorder.parts);
    struct us_error closing;
    ok = us_parts_close(&recorder.parts, ok ? error : &closing) && ok;
    if (began && !ok)
        us_live_session_abandon(recorder.session, error);
    us_live_session_close(recorder.session);
    return ok;
}
