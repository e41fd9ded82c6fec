#include "session/record.h"

#include "output/formats/perf_chain.h"
#include "record/child.h"
#include "record/file.h"
#include "record/live.h"
#include "record/system.h"
#include "session/build_id_saver.h"
#include "source/format.h"

#include <sys/resource.h>

enum {
    TICK_MILLISECONDS = 50,
    CHECKPOINT_MILLISECONDS = 400,
    STEPS_BETWEEN_CLOCK_READS = 256,
    SAMPLES_A_SECOND_FOR_ONE_JOB = 50000,
    MOST_JOBS = 4,
    NICENESS_STEPS = 10, /* the scheduler then weighs a thread as nine */
    /* Unwinding pauses while the backlog comes down from the first to the second. */
    OVERLOAD_BYTES = 96 << 20,
    RELIEF_BYTES = 16 << 20,
    /* For dumps that could not be unwound: so much to begin with, and more with every sample. */
    DUMP_ALLOWANCE = 256 << 10,
    DUMP_ALLOWANCE_PER_SAMPLE = 128,
};

struct session {
    const struct us_record_options *options;
    struct us_record_status *status;
    struct us_child child;
    struct us_source *source; /* the profile's */
    struct us_pipeline *pipeline;
    struct us_record_file file;
    struct us_writer *writer;
    struct us_build_id_saver *saver;
    struct us_perf_chain chain;
    uint64_t start_time, tick_time, checkpoint_time;
    uint64_t dump_bytes;
    bool overloaded, stopped;
};

/* Whether debug files or binaries that are not here could take the stack further. */
static bool could_be_finished_elsewhere(const struct us_sample *sample)
{
    if (sample->end == US_END_NO_BINARY || sample->end == US_END_WRONG_BINARY)
        return true;
    if (sample->end != US_END_NO_UNWIND_INFO || !sample->frame_count)
        return false;
    const struct us_region *last = sample->frames[sample->frame_count - 1].region;
    return last && last->kind == US_REGION_MODULE;
}

static bool claim_room_for_dump(struct session *session, const struct us_sample *sample)
{
    uint64_t allowance = DUMP_ALLOWANCE + DUMP_ALLOWANCE_PER_SAMPLE * session->status->samples;
    if (session->options->live.frame_pointers || !sample->fields.stack.size ||
        !could_be_finished_elsewhere(sample) ||
        session->dump_bytes + sample->fields.stack.size > allowance)
        return false;
    session->dump_bytes += sample->fields.stack.size;
    session->status->kept_dumps++;
    return true;
}

static bool write_deferred(struct session *session, const struct us_record *record,
                           struct us_error *error)
{
    struct us_sample_fields fields;
    struct us_sample_edit edit;
    if (!us_build_id_saver_keep_all(session->saver, error))
        return false;
    if (session->options->live.dumps_only || !us_parse_sample(record, &fields) ||
        !fields.stack.size)
        return us_writer_record(session->writer, record, error);
    return (us_perf_chain_defer(&session->chain, &fields, &edit) || us_fail_memory(error)) &&
           us_writer_sample(session->writer, record, &edit, error);
}

static bool write_sample(struct session *session, const struct us_step *step,
                         struct us_error *error)
{
    const struct us_sample *sample = step->sample;
    session->status->samples++;
    if (sample->raw) {
        session->status->raw++;
        return write_deferred(session, step->record, error);
    }
    session->status->ends[sample->end]++;
    if (claim_room_for_dump(session, sample))
        return write_deferred(session, step->record, error);
    struct us_sample_edit edit;
    if (!us_perf_chain_finish(&session->chain, step, us_pipeline_kernel_arch(session->pipeline),
                              &edit))
        return us_fail_memory(error);
    edit.keep_user_regs = session->options->live.user_regs != NULL;
    return us_build_id_saver_keep_frames(session->saver, sample, error) &&
           us_writer_sample(session->writer, step->record, &edit, error);
}

static bool write_step(struct session *session, const struct us_step *step, struct us_error *error)
{
    if (step->sample)
        return write_sample(session, step, error);
    if (step->record->type == PERF_RECORD_MMAP2 || step->record->type == PERF_RECORD_MMAP)
        return us_build_id_saver_write_mapping(session->saver, step->record, error);
    return step->record->type == US_RECORD_IDLE ||
           us_writer_record(session->writer, step->record, error);
}

static void refresh_status(struct session *session)
{
    session->status->nanoseconds = us_now() - session->start_time;
    session->status->bytes = us_writer_size(session->writer);
    session->status->lost = session->source->recording->lost;
    session->status->throttles = session->source->recording->throttles;
}

/* Asks the caller, at most once a tick. */
static bool may_go_on(struct session *session)
{
    const struct us_record_options *options = session->options;
    uint64_t now = us_now();
    if (options->keep_going && now - session->tick_time >= TICK_MILLISECONDS * US_MILLISECOND) {
        session->tick_time = now;
        refresh_status(session);
        session->stopped |= !options->keep_going(options->context, session->status);
    }
    return !session->stopped;
}

static void balance_load(struct session *session)
{
    const struct us_live_options *live = &session->options->live;
    size_t threshold = session->overloaded ? RELIEF_BYTES : OVERLOAD_BYTES;
    session->overloaded = !live->frame_pointers && us_live_backlog(session->source) > threshold;
    us_pipeline_skip_unwinding(session->pipeline, live->dumps_only || session->overloaded);
}

static bool do_chores(struct session *session, struct us_error *error)
{
    if (!may_go_on(session) || us_child_has_ended(&session->child))
        us_live_stop(session->source);
    balance_load(session);
    uint64_t now = us_now();
    if (now - session->checkpoint_time < CHECKPOINT_MILLISECONDS * US_MILLISECOND)
        return true;
    session->checkpoint_time = now;
    return us_writer_checkpoint(session->writer, error);
}

static bool write_steps(struct session *session, struct us_error *error)
{
    balance_load(session);
    struct us_step step;
    enum us_next next;
    for (unsigned count = 1;
         (next = us_pipeline_step(session->pipeline, &step, error)) == US_NEXT_ITEM; count++) {
        bool chores_due =
            step.record->type == US_RECORD_IDLE || !(count % STEPS_BETWEEN_CLOCK_READS);
        if (!write_step(session, &step, error) || (chores_due && !do_chores(session, error)))
            return false;
    }
    return next == US_NEXT_DONE && us_writer_finish(session->writer, error);
}

static void raise_file_limit(void)
{
    struct rlimit limit;
    if (!getrlimit(RLIMIT_NOFILE, &limit)) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* With only a fair share of the CPUs, we fall behind a program that has many threads. Threads that
 * start later inherit this. An ordinary user is refused, and records all the same. */
static void raise_priority(void)
{
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) - NICENESS_STEPS);
}

static bool open_pipeline(struct session *session, struct us_error *error)
{
    const struct us_record_options *options = session->options;
    struct us_live_options live = options->live;
    live.child = (uint32_t)session->child.pid;
    live.child_program = session->child.program;
    /* The command has been forked, and inherits neither. */
    if (options->owns_process) {
        raise_file_limit();
        raise_priority();
    }
    session->source = us_live_open(&live, error);
    if (!session->source)
        return false;
    session->status->ring_size = us_live_ring_size(session->source);
    /* Idle workers would only cost the workload wake-ups. */
    uint64_t jobs = 1 + us_live_peak_rate(session->source) / SAMPLES_A_SECOND_FOR_ONE_JOB;
    struct us_pipeline_options pipeline = {
        .store = {.buildid_dir = options->buildid_dir, .live = true, .warnings = live.warnings},
        .jobs = jobs < MOST_JOBS ? (unsigned)jobs : MOST_JOBS,
    };
    session->pipeline = us_pipeline_create(session->source, &pipeline, error);
    return session->pipeline != NULL;
}

/* What served to repair a frame-pointer chain is gone from every sample. */
static void edit_attr(void *context, const struct us_event *event, struct us_attr *attr)
{
    (void)event;
    const struct us_live_options *live = &((const struct session *)context)->options->live;
    if (!live->frame_pointers || live->dumps_only)
        return;
    attr->sample_type &=
        ~(uint64_t)(PERF_SAMPLE_STACK_USER | (live->user_regs ? 0 : PERF_SAMPLE_REGS_USER));
    attr->stack_size = 0;
}

static bool open_output(struct session *session, const char *path, struct us_error *error)
{
    if (!us_record_file_create(&session->file, path, error))
        return false;
    struct us_writer_options writer = {.fd = session->file.descriptor,
                                       .name = session->file.name,
                                       .pipe_format = !session->file.path,
                                       .zstd_level = session->options->zstd_level,
                                       .edit_attr = edit_attr,
                                       .context = session};
    session->writer = us_writer_create(session->source->recording, &writer, error);
    if (!session->writer || !us_writer_checkpoint(session->writer, error))
        return false;
    session->saver = us_build_id_saver_create(session->pipeline, session->writer,
                                              !session->options->no_copies, error);
    return session->saver != NULL;
}

static bool begin(struct session *session, struct us_error *error)
{
    const struct us_record_options *options = session->options;
    const char *path = options->output ? options->output : "perf.data";
    bool has_command = options->command && options->command[0];
    if ((has_command &&
         !us_child_hold(&session->child, options->command, !strcmp(path, "-"), error)) ||
        !open_pipeline(session, error) || !open_output(session, path, error))
        return false;
    session->start_time = session->checkpoint_time = us_now();
    return us_live_start(session->source, error) && us_child_release(&session->child, error) &&
           us_record_file_confirm(&session->file, error);
}

/* The events hang up a moment before the command can be reaped, and also when it execs a setuid
 * program, which then deserves to finish. */
static void await_command(struct session *session)
{
    const struct us_live_options *live = &session->options->live;
    uint64_t recorded = session->status->nanoseconds;
    if (live->pids || live->tids || (live->duration && recorded >= live->duration))
        return;
    for (unsigned tick = 1;
         may_go_on(session) && !us_child_await(&session->child, TICK_MILLISECONDS); tick++)
        if (tick * TICK_MILLISECONDS == 2000)
            us_warn(&live->warnings,
                    "the kernel stopped sampling %s, as it does for a program that is setuid or "
                    "has capabilities; record it as the user that it runs as",
                    session->child.program);
    session->status->nanoseconds = recorded;
}

static void end_command(struct session *session)
{
    if (us_child_has_ended(&session->child))
        session->status->wait_status = session->child.wait_status;
    if (!us_child_end(&session->child))
        us_warn(&session->options->live.warnings, "%s ignores SIGTERM and runs on as process %d",
                session->child.program, session->child.pid);
}

bool us_record(const struct us_record_options *options, struct us_record_status *status,
               struct us_error *error)
{
    *status = (struct us_record_status){0};
    struct session session = {.options = options, .status = status};
    bool ok = begin(&session, error);
    if (ok) {
        ok = write_steps(&session, error);
        us_live_stop(session.source);
        refresh_status(&session);
    } else {
        us_record_file_undo(&session.file);
    }
    us_build_id_saver_destroy(session.saver);
    if (ok && session.child.pid)
        await_command(&session);
    end_command(&session);
    if (session.writer)
        us_writer_destroy(session.writer);
    us_pipeline_destroy(session.pipeline);
    us_perf_chain_free(&session.chain);
    struct us_error closing;
    return us_record_file_close(&session.file, ok ? error : &closing) && ok;
}
