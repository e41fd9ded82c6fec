#include "session/record.h"

#include "perfdata/read/reader.h"
#include "record/file.h"
#include "record/rotated_files.h"
#include "record/system.h"
#include "session/flight_recorder.h"
#include "session/keep_binaries.h"
#include "session/recall.h"
#include "source/format.h"
#include "sys/sink.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHECKPOINT_MILLISECONDS = 400,
    /* Once the recording is over, a reader that takes nothing for this long is given up on. */
    PATIENCE_MILLISECONDS = 3000,
    SEGMENTS_IN_A_WINDOW = 4,
    SHORTEST_SEGMENT_MILLISECONDS = 250,
    DEFAULT_WINDOW_BYTES = 256 << 20,
    WINDOW_ZSTD_LEVEL = 1,
};

#define NEVER UINT64_MAX

/* A part is what one writer makes: a file, or a segment of the flight recorder. */
struct recorder {
    const struct us_record_options *options;
    struct us_record_status *status;
    const char *path;
    struct us_live_session *session;
    struct us_step_writer out;
    struct us_record_file file;
    uint64_t checkpoint_time, over_time;
    uint64_t time; /* of the latest step */

    uint64_t part_limit;                  /* in bytes */
    uint64_t part_samples, earlier_bytes; /* in this part, and in the files before it */
    /* The times of the steps before which these are due. */
    uint64_t file_due, request_due, segment_due;
    struct us_recall recall;
    struct us_rotated_files rotated;
    struct us_flight_recorder flight;
    bool window_was_cut;
};

static const struct us_warnings *warnings(const struct recorder *recorder)
{
    return &recorder->options->session.live.warnings;
}

static uint64_t window_bytes(const struct us_record_options *options)
{
    return options->max_bytes ? options->max_bytes : DEFAULT_WINDOW_BYTES;
}

/* Under a cap, a part leaves room for those before it. */
static uint64_t part_limit(const struct us_record_options *options)
{
    const struct us_rotation *rotation = &options->rotation;
    if (rotation->keep)
        return window_bytes(options) / SEGMENTS_IN_A_WINDOW;
    uint64_t cap = !options->max_bytes ? NEVER : options->max_bytes / (rotation->on ? 2 : 1);
    return rotation->bytes && rotation->bytes < cap ? rotation->bytes : cap;
}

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

static bool open_part(struct recorder *recorder, struct us_error *error)
{
    const struct us_record_options *options = recorder->options;
    struct us_writer_options writer = {.name = "to memory", .zstd_level = WINDOW_ZSTD_LEVEL};
    if (options->rotation.keep) {
        if ((writer.fd = us_flight_begin_segment(&recorder->flight, error)) < 0)
            return false;
    } else {
        struct us_record_file *file = &recorder->file;
        struct us_patience patience = {keep_waiting, recorder};
        if (!us_record_file_create(file, recorder->path, patience, error))
            return false;
        if (options->rotation.on && !file->path)
            return us_fail(error, US_ERROR_USAGE, "%s is not a file, so it cannot be rotated",
                           file->name);
        writer = (struct us_writer_options){.fd = file->descriptor,
                                            .name = file->name,
                                            .pipe_format = !file->path,
                                            .zstd_level = options->zstd_level};
        if (!file->path)
            writer.patience = patience;
    }
    uint64_t length = options->rotation.keep / SEGMENTS_IN_A_WINDOW;
    uint64_t shortest = SHORTEST_SEGMENT_MILLISECONDS * US_MILLISECOND;
    recorder->segment_due =
        options->rotation.keep ? recorder->time + (length > shortest ? length : shortest) : NEVER;
    recorder->part_samples = 0;
    us_roster_start_file(&recorder->recall.roster);
    return us_step_writer_open(&recorder->out, writer, error);
}

static bool is_false_start(const char *path)
{
    struct us_error ignored;
    struct us_source *source = us_reader_open(&(struct us_reader_options){.path = path}, &ignored);
    if (!source)
        return false;
    bool is = us_recording_is_false_start(source->recording);
    source->close(source);
    return is;
}

/* So that a wrong path shows now, and not when the window is needed. */
static bool can_write_window(struct recorder *recorder, struct us_error *error)
{
    if (!strcmp(recorder->path, "-"))
        return us_fail(error, US_ERROR_USAGE, "a window is written to a file, not to a pipe");
    char *name = us_rotated_files_name(&recorder->rotated);
    struct us_sink sink;
    bool can = name ? us_sink_open(&sink, name, error) : us_fail_memory(error);
    if (can)
        us_sink_discard(&sink);
    free(name);
    return can;
}

static bool begin(struct recorder *recorder, struct us_error *error)
{
    const struct us_rotation *rotation = &recorder->options->rotation;
    struct us_record_file *file = &recorder->file;
    recorder->time = recorder->checkpoint_time = us_now();
    recorder->file_due = rotation->nanoseconds ? recorder->time + rotation->nanoseconds : NEVER;
    if ((!rotation->keep || can_write_window(recorder, error)) && open_part(recorder, error) &&
        us_live_session_start(recorder->session, error) &&
        us_record_file_confirm(file, file->old_path && is_false_start(file->old_path), error))
        return true;
    us_record_file_undo(file);
    return false;
}

static void refresh_status(struct recorder *recorder)
{
    recorder->status->bytes = recorder->earlier_bytes;
    if (recorder->out.writer && !recorder->options->rotation.keep)
        recorder->status->bytes += us_writer_size(recorder->out.writer);
    recorder->status->dumps = recorder->out.dumps;
}

/* When this returns, the binaries that the part needs have been saved. */
static bool finish_part(struct recorder *recorder, uint64_t *size, struct us_error *error)
{
    if (!us_step_writer_finish(&recorder->out, error))
        return false;
    *size = us_writer_size(recorder->out.writer);
    us_step_writer_close(&recorder->out);
    return true;
}

static bool add_file(struct recorder *recorder, char *path, uint64_t size, struct us_error *error)
{
    const struct us_record_options *options = recorder->options;
    recorder->earlier_bytes += size;
    recorder->status->files++;
    if (options->finished_file)
        options->finished_file(options->session.context, path);
    if (!us_rotated_files_add(&recorder->rotated, path, size))
        return us_fail_memory(error);
    us_rotated_files_prune(&recorder->rotated, 0);
    return true;
}

static bool rotate_file(struct recorder *recorder, struct us_error *error)
{
    uint64_t size;
    if (!finish_part(recorder, &size, error))
        return false;
    char *name = us_rotated_files_name(&recorder->rotated);
    if (name ? us_record_file_move(&recorder->file, name, error) : us_fail_memory(error))
        return add_file(recorder, name, size, error) &&
               us_record_file_close(&recorder->file, error);
    free(name);
    return false;
}

static uint64_t window_start(const struct recorder *recorder)
{
    uint64_t keep = recorder->options->rotation.keep;
    return recorder->time > keep ? recorder->time - keep : 0;
}

static bool end_segment(struct recorder *recorder, struct us_error *error)
{
    uint64_t size, most = window_bytes(recorder->options);
    if (!finish_part(recorder, &size, error))
        return false;
    us_flight_end_segment(&recorder->flight, recorder->time, size);
    if (us_flight_forget(&recorder->flight, window_start(recorder), size > most ? size : most) &&
        !recorder->window_was_cut) {
        recorder->window_was_cut = true;
        us_warn(warnings(recorder),
                "less is held than --keep asks for, as more than %" PRIu64
                " bytes would be needed; raise --max-size or lower the rate",
                most);
    }
    return true;
}

/* What is written is forgotten, so that no sample is in two files. */
static bool write_window(struct recorder *recorder, struct us_error *error)
{
    uint64_t size;
    char *name = us_rotated_files_name(&recorder->rotated);
    if (!name)
        return us_fail_memory(error);
    if (!us_flight_write(&recorder->flight, window_start(recorder), name,
                         recorder->options->zstd_level, &size, error)) {
        free(name);
        return false;
    }
    us_flight_free(&recorder->flight);
    const char *cache = us_store_options(us_pipeline_store(recorder->out.pipeline))->buildid_dir;
    if (recorder->out.copies && cache && !us_keep_binaries_of(name, cache, error))
        us_warn(warnings(recorder), "%s", error->message);
    return add_file(recorder, name, size, error);
}

/* A compressed part shows its size only once it is written. */
static bool part_is_full(struct recorder *recorder, bool *full, struct us_error *error)
{
    struct us_writer *writer = recorder->out.writer;
    uint64_t limit = recorder->part_limit;
    *full = recorder->part_samples && us_writer_size(writer) + us_writer_pending(writer) >= limit;
    if (*full && !us_writer_checkpoint(writer, error))
        return false;
    *full = *full && us_writer_size(writer) >= limit - limit / 64;
    return true;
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
        due |= recorder->part_samples || rotation->keep;
    }
    if (!part_is_full(recorder, &full, error))
        return false;
    if (!due && !full && time < recorder->segment_due)
        return true;
    if (!rotation->on) {
        recorder->status->reached_max_size = true;
        us_live_session_stop(recorder->session);
        return true;
    }
    if (!(rotation->keep ? end_segment(recorder, error) : rotate_file(recorder, error)))
        return false;
    if (rotation->keep && due && !write_window(recorder, error))
        us_warn(warnings(recorder), "%s; the samples are still held", error->message);
    /* The last file is gone from the path, so anything there now is another's. */
    return open_part(recorder, error) && us_record_file_confirm(&recorder->file, false, error);
}

static bool do_chores(struct recorder *recorder, struct us_error *error)
{
    const struct us_record_options *options = recorder->options;
    uint64_t now = us_now();
    refresh_status(recorder);
    if (options->rotation.on && recorder->request_due == NEVER && options->wants_new_file &&
        options->wants_new_file(options->session.context))
        recorder->request_due = now;
    if (options->rotation.keep ||
        now - recorder->checkpoint_time < CHECKPOINT_MILLISECONDS * US_MILLISECOND)
        return true;
    recorder->checkpoint_time = now;
    struct us_writer *writer = recorder->out.writer;
    us_rotated_files_prune(&recorder->rotated, us_writer_size(writer) + us_writer_pending(writer));
    return us_writer_checkpoint(writer, error);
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
    recorder->part_samples += step->sample || us_record_lost(step->record);
    return options->rotation.on ? us_recall_write(&recorder->recall, &recorder->out, step, error)
                                : us_step_writer_write(&recorder->out, step, error);
}

static bool finish(struct recorder *recorder, struct us_error *error)
{
    const struct us_rotation *rotation = &recorder->options->rotation;
    if (!rotation->on)
        return us_step_writer_finish(&recorder->out, error) &&
               us_record_file_check(&recorder->file, error);
    if (recorder->status->files && !recorder->part_samples && recorder->flight.segments.count < 2) {
        us_step_writer_close(&recorder->out);
        us_record_file_undo(&recorder->file);
        return true;
    }
    return rotation->keep ? end_segment(recorder, error) && write_window(recorder, error)
                          : rotate_file(recorder, error);
}

static bool write_steps(struct recorder *recorder, struct us_error *error)
{
    struct us_step step;
    enum us_next next;
    while ((next = us_live_session_step(recorder->session, &step, error)) == US_NEXT_ITEM)
        if (!take_step(recorder, &step, error))
            return false;
    return next == US_NEXT_DONE && finish(recorder, error);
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
    const char *path = options->output ? options->output : "perf.data";
    struct us_live_session_options sampling = options->session;
    sampling.spare_stdout = is_standard_output(path);
    struct recorder recorder = {
        .options = options,
        .status = status,
        .path = path,
        .session = us_live_session_open(&sampling, &status->session, error),
        .part_limit = part_limit(options),
        .request_due = NEVER,
        .rotated = {path, options->rotation.max_files, options->max_bytes},
    };
    if (!recorder.session)
        return false;
    recorder.out = (struct us_step_writer){.pipeline = us_live_session_pipeline(recorder.session),
                                           .live = &sampling.live,
                                           .copies = !options->no_copies,
                                           .copying.lifetime = 2 * options->rotation.keep};
    bool began = begin(&recorder, error);
    bool ok = began && write_steps(&recorder, error);
    if (began)
        refresh_status(&recorder);
    us_step_writer_close(&recorder.out);
    status->copied_files = recorder.out.copying.files;
    status->copied_bytes = recorder.out.copying.bytes;
    struct us_error closing;
    ok = us_record_file_close(&recorder.file, ok ? error : &closing) && ok;
    us_flight_free(&recorder.flight);
    us_rotated_files_free(&recorder.rotated);
    us_recall_free(&recorder.recall);
    if (began && !ok)
        us_live_session_abandon(recorder.session, error);
    us_live_session_close(recorder.session);
    return ok;
}
