#include "session/live.h"

#include "record/child.h"
#include "record/live.h"
#include "record/system.h"
#include "record/waits.h"
#include "session/runtimes.h"
#include "source/format.h"

#include <sys/resource.h>

enum {
    TICK_MILLISECONDS = 50,
    STEPS_BETWEEN_CLOCK_READS = 256,
    /* A record is handed out two rounds of the rings after it was made. */
    DELAY_MILLISECONDS = 250,
    SETUID_WARNING_MILLISECONDS = 2000,
    SAMPLES_A_SECOND_FOR_ONE_JOB = 50000,
    MOST_JOBS = 4,
    NICENESS_STEPS = 10, /* the scheduler then weighs a thread as nine */
    FALSE_START_SAMPLES = 100,
    FALSE_START_SECONDS = 2,
    HIDDEN_ADDRESS = 0x10, /* where nothing is mapped; zero would end a chain */
};

#define FALSE_START_REMARK " # failed at once"

struct us_live_session {
    const struct us_live_session_options *options;
    struct us_live_status *status;
    struct us_child child;
    struct us_source *source; /* the pipeline's */
    struct us_pipeline *pipeline;
    struct us_runtimes *runtimes;
    uint64_t start_time, tick_time;
    unsigned steps;
    bool skips_unwinding, stopped;
    /* What a step points to when it is not the pipeline's own. */
    struct us_record idle;
    struct us_sample sample;
    US_VEC(struct us_frame) frames;
};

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

static bool open_pipeline(struct us_live_session *session, struct us_error *error)
{
    const struct us_live_session_options *options = session->options;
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
    session->status->uses_bpf = us_live_uses_bpf(session->source, &session->status->bpf_obstacle);
    /* Idle workers would only cost the workload wake-ups. */
    uint64_t jobs = 1 + us_live_peak_rate(session->source) / SAMPLES_A_SECOND_FOR_ONE_JOB;
    struct us_pipeline_options pipeline = {
        .store = {.buildid_dir = options->buildid_dir, .live = true, .warnings = live.warnings},
        .jobs = jobs < MOST_JOBS ? (unsigned)jobs : MOST_JOBS,
    };
    session->pipeline = us_pipeline_create(session->source, &pipeline, error);
    if (!session->pipeline)
        return false;
    session->runtimes = us_runtimes_create(session->source, session->pipeline);
    return session->runtimes || us_fail_memory(error);
}

struct us_live_session *us_live_session_open(const struct us_live_session_options *options,
                                             struct us_live_status *status, struct us_error *error)
{
    *status = (struct us_live_status){0};
    struct us_live_session *session = malloc(sizeof *session);
    if (!session) {
        us_fail_memory(error);
        return NULL;
    }
    *session =
        (struct us_live_session){.options = options, .status = status, .idle.type = US_RECORD_IDLE};
    bool has_command = options->command && options->command[0];
    if ((!has_command ||
         us_child_hold(&session->child, options->command, options->spare_stdout, error)) &&
        open_pipeline(session, error))
        return session;
    us_live_session_close(session);
    return NULL;
}

/* Where dumps may be stored, a backlog is worked off by leaving them to the reader. Otherwise the
 * source cuts them short. */
static void balance_load(struct us_live_session *session)
{
    const struct us_live_options *live = &session->options->live;
    size_t threshold = session->skips_unwinding ? US_RELIEF_BYTES : US_OVERLOAD_BYTES;
    session->skips_unwinding = live->dumps_only || (live->keep_dumps && !live->frame_pointers &&
                                                    us_live_backlog(session->source) > threshold);
    us_pipeline_skip_unwinding(session->pipeline, session->skips_unwinding);
}

bool us_live_session_start(struct us_live_session *session, struct us_error *error)
{
    balance_load(session);
    session->start_time = us_now();
    return us_live_start(session->source, error) && us_child_release(&session->child, error);
}

void us_live_session_stop(struct us_live_session *session)
{
    session->stopped = true;
    us_live_stop(session->source);
}

static void refresh_status(struct us_live_session *session)
{
    session->status->nanoseconds = us_now() - session->start_time;
    session->status->lost = session->source->recording->lost;
    session->status->throttles = session->source->recording->throttles;
}

static bool tick_is_due(const struct us_live_session *session)
{
    return us_now() - session->tick_time >= TICK_MILLISECONDS * US_MILLISECOND;
}

static bool may_go_on(struct us_live_session *session)
{
    const struct us_live_session_options *options = session->options;
    session->tick_time = us_now();
    bool timed_out = session->start_time && options->live.duration &&
                     session->tick_time - session->start_time >= options->live.duration;
    if ((options->keep_going && !options->keep_going(options->context)) || timed_out ||
        (session->source && us_live_was_told_to_stop(session->source)))
        us_live_session_stop(session);
    return !session->stopped;
}

bool us_live_session_is_over(struct us_live_session *session)
{
    if (!may_go_on(session))
        us_child_terminate(&session->child);
    else if (us_child_has_ended(&session->child))
        us_live_stop(session->source);
    return session->stopped;
}

static void tick(struct us_live_session *session)
{
    refresh_status(session);
    if (may_go_on(session) && us_child_has_ended(&session->child))
        us_live_stop(session->source);
}

static bool samples_command(const struct us_live_session *session)
{
    const struct us_live_options *live = &session->options->live;
    return session->child.pid && !live->pids && !live->tids;
}

/* The events hang up a moment before the command can be reaped, and also when it execs a setuid
 * program, which then deserves to finish. */
static void await_command(struct us_live_session *session)
{
    for (unsigned ticks = 1; samples_command(session) && may_go_on(session) &&
                             !us_child_await(&session->child, TICK_MILLISECONDS);
         ticks++)
        if (ticks * TICK_MILLISECONDS == SETUID_WARNING_MILLISECONDS)
            us_warn(&session->options->live.warnings,
                    "the kernel stopped sampling %s, as it does for a program that is setuid or "
                    "has capabilities; record it as the user that it runs as",
                    session->child.program);
}

static bool conclude(struct us_live_session *session, struct us_error *error)
{
    struct us_live_status *status = session->status;
    refresh_status(session);
    await_command(session);
    if (us_child_has_ended(&session->child) && !session->child.terminated)
        status->wait_status = session->child.wait_status;
    bool false_start = status->wait_status && status->samples < FALSE_START_SAMPLES &&
                       status->nanoseconds < FALSE_START_SECONDS * US_SECOND;
    return !false_start || us_live_remark(session->source, FALSE_START_REMARK, error);
}

bool us_recording_is_false_start(const struct us_recording *recording)
{
    const char *line = recording->command_line;
    size_t length = strlen(FALSE_START_REMARK);
    return line && strlen(line) >= length &&
           !strcmp(line + strlen(line) - length, FALSE_START_REMARK);
}

/* A return address that is in no mapping may be any word of the stack, so it goes no further. */
static bool hide_stray_words(struct us_live_session *session, struct us_sample *sample)
{
    while (us_end_is_broken(sample->end) && sample->frame_count > sample->kernel_count + 1 &&
           !sample->frames[sample->frame_count - 1].region)
        sample->frame_count--;
    for (uint32_t i = sample->kernel_count + 1; i < sample->frame_count; i++) {
        if (sample->frames[i].region)
            continue;
        if (sample->frames != session->frames.items) {
            if (!us_vec_reserve(&session->frames, sample->frame_count))
                return false;
            sample->frames = memcpy(session->frames.items, sample->frames,
                                    sample->frame_count * sizeof *sample->frames);
        }
        session->frames.items[i].ip = HIDDEN_ADDRESS;
    }
    return true;
}

static bool finish_sample(struct us_live_session *session, struct us_step *step)
{
    struct us_sample *sample = &session->sample;
    *sample = *step->sample;
    step->sample = sample;
    if (sample->end == US_END_STACK_TRUNCATED &&
        us_live_dump_was_cut(sample->event, &sample->fields))
        sample->end = US_END_OVERLOAD;
    struct us_stored_frames interpreted;
    if (us_sample_interpreted(sample, &interpreted))
        session->status->runtime_gaps[interpreted.gap]++;
    session->status->samples++;
    if (sample->raw)
        session->status->raw++;
    else
        session->status->ends[sample->end]++;
    return hide_stray_words(session, sample);
}

static void advance_idle_time(struct us_live_session *session, uint64_t time)
{
    if (time > session->idle.time)
        session->idle.time = time;
}

enum us_next us_live_session_step(struct us_live_session *session, struct us_step *step,
                                  struct us_error *error)
{
    bool reads_clock = !(++session->steps % STEPS_BETWEEN_CLOCK_READS);
    if (reads_clock)
        balance_load(session);
    if (!reads_clock || !tick_is_due(session)) {
        enum us_next next = us_pipeline_step(session->pipeline, step, error);
        if (next != US_NEXT_ITEM)
            return next == US_NEXT_DONE && conclude(session, error) ? next : US_NEXT_FAILED;
        bool is_preview = us_is_preview(step->record);
        if (!us_runtimes_follow(session->runtimes, step) ||
            (step->sample && !is_preview && !finish_sample(session, step))) {
            us_fail_memory(error);
            return US_NEXT_FAILED;
        }
        if (step->record->type != US_RECORD_IDLE && !is_preview) {
            advance_idle_time(session, step->record->time);
            return next;
        }
        if (!is_preview && !us_live_backlog(session->source))
            advance_idle_time(session,
                              us_live_session_time(session) - DELAY_MILLISECONDS * US_MILLISECOND);
    }
    if (tick_is_due(session))
        tick(session);
    *step = (struct us_step){.record = &session->idle};
    return US_NEXT_ITEM;
}

void us_live_session_abandon(struct us_live_session *session, const struct us_error *failure)
{
    const struct us_live_options *live = &session->options->live;
    us_live_stop(session->source);
    refresh_status(session);
    /* With another target, the command only says how long to sample. */
    if (!samples_command(session) || session->child.held || live->all_cpus || live->cpus ||
        live->cgroups)
        return;
    for (bool told = false;
         may_go_on(session) && !us_child_await(&session->child, TICK_MILLISECONDS); told = true)
        if (!told)
            us_warn(&live->warnings, "%s; %s runs on without being recorded", failure->message,
                    session->child.program);
}

void us_live_session_close(struct us_live_session *session)
{
    if (!session)
        return;
    if (!us_child_end(&session->child))
        us_warn(&session->options->live.warnings, "%s ignores SIGTERM and runs on as process %d",
                session->child.program, session->child.pid);
    us_runtimes_destroy(session->runtimes);
    us_pipeline_destroy(session->pipeline);
    us_vec_free(&session->frames);
    free(session);
}

struct us_pipeline *us_live_session_pipeline(const struct us_live_session *session)
{
    return session->pipeline;
}

uint64_t us_live_session_time(const struct us_live_session *session)
{
    return us_live_time(session->source);
}
