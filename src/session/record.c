#include "session/record.h"

#include "perfdata/read/reader.h"
#include "record/file.h"
#include "record/system.h"
#include "session/step_writer.h"

enum { CHECKPOINT_MILLISECONDS = 400 };

struct recorder {
    const struct us_record_options *options;
    struct us_record_status *status;
    struct us_live_session *session;
    struct us_record_file file;
    struct us_step_writer out;
    uint64_t checkpoint_time;
};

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

static bool begin(struct recorder *recorder, const char *path, struct us_error *error)
{
    struct us_record_file *file = &recorder->file;
    if (!us_record_file_create(file, path, error))
        return false;
    struct us_writer_options writer = {.fd = file->descriptor,
                                       .name = file->name,
                                       .pipe_format = !file->path,
                                       .zstd_level = recorder->options->zstd_level};
    recorder->checkpoint_time = us_now();
    if (us_step_writer_open(&recorder->out, writer, error) &&
        us_live_session_start(recorder->session, error) &&
        us_record_file_confirm(file, file->old_path && is_false_start(file->old_path), error))
        return true;
    us_record_file_undo(file);
    return false;
}

static void refresh_status(struct recorder *recorder)
{
    recorder->status->bytes = us_writer_size(recorder->out.writer);
    recorder->status->dumps = recorder->out.dumps;
}

static bool do_chores(struct recorder *recorder, struct us_error *error)
{
    refresh_status(recorder);
    uint64_t now = us_now();
    if (now - recorder->checkpoint_time < CHECKPOINT_MILLISECONDS * US_MILLISECOND)
        return true;
    recorder->checkpoint_time = now;
    return us_writer_checkpoint(recorder->out.writer, error);
}

static bool write_steps(struct recorder *recorder, struct us_error *error)
{
    struct us_step step;
    enum us_next next;
    while ((next = us_live_session_step(recorder->session, &step, error)) == US_NEXT_ITEM)
        if (step.record->type == US_RECORD_IDLE
                ? !do_chores(recorder, error)
                : !us_step_writer_write(&recorder->out, &step, error))
            return false;
    return next == US_NEXT_DONE && us_step_writer_finish(&recorder->out, error) &&
           us_record_file_check(&recorder->file, error);
}

bool us_record(const struct us_record_options *options, struct us_record_status *status,
               struct us_error *error)
{
    *status = (struct us_record_status){0};
    const char *path = options->output ? options->output : "perf.data";
    struct us_live_session_options sampling = options->session;
    sampling.spare_stdout = !strcmp(path, "-");
    struct recorder recorder = {.options = options, .status = status};
    recorder.session = us_live_session_open(&sampling, &status->session, error);
    if (!recorder.session)
        return false;
    recorder.out = (struct us_step_writer){.pipeline = us_live_session_pipeline(recorder.session),
                                           .live = &sampling.live,
                                           .copies = !options->no_copies};
    bool began = begin(&recorder, path, error);
    bool ok = began && write_steps(&recorder, error);
    if (began)
        refresh_status(&recorder);
    us_step_writer_close(&recorder.out);
    struct us_error closing;
    ok = us_record_file_close(&recorder.file, ok ? error : &closing) && ok;
    if (began && !ok)
        us_live_session_abandon(recorder.session, error);
    us_live_session_close(recorder.session);
    return ok;
}
