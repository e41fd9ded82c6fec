#include "record/live.h"

#include "perfdata/read/ledger.h"
#include "perfdata/read/order.h"
#include "record/drain.h"
#include "record/finisher.h"
#include "record/header.h"
#include "record/loaded_bpf.h"
#include "record/refusal.h"
#include "record/synthesize.h"
#include "sys/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

struct live {
    struct us_source source; /* first, so that it leads back here */
    struct us_live_options options;
    struct us_recording recording;
    struct us_target target;
    struct us_plan plan;
    struct us_counters counters;
    struct us_collector collector;
    const char *bpf_obstacle;
    struct us_control control;
    struct us_drain drain;
    struct us_pins pins;
    struct us_order *order;
    struct us_finisher finisher;
    struct us_ledger ledger; /* of the samples that were handed out */
    struct us_span made;     /* records of our own making, still to be handed out */
    uint64_t previewed_at;
    bool said_idle, drained, ended;
};

static struct us_bytes take_record(struct us_bytes *records)
{
    size_t size =
        us_load16(records->data + offsetof(struct perf_event_header, size), US_HOST_BIG_ENDIAN);
    struct us_bytes first = {records->data, size};
    *records = (struct us_bytes){records->data + size, records->size - size};
    return first;
}

static bool decode(struct live *live, struct us_span *span, struct us_record *record,
                   struct us_error *error)
{
    if (!us_record_decode(&live->recording, take_record(&span->bytes), record))
        return us_fail(error, US_ERROR_FORMAT, "the kernel gave a malformed record");
    record->chunk = span->chunk;
    record->offset = live->recording.bytes_read;
    live->recording.bytes_read += record->bytes.size;
    return true;
}

/* Frees the encoder. */
static bool keep_made(struct live *live, struct us_encoder *encoder, struct us_error *error)
{
    if (live->made.chunk)
        us_chunk_release(live->made.chunk);
    struct us_bytes made = us_encoded(encoder);
    uint8_t *copy;
    live->made =
        (struct us_span){encoder->failed ? NULL : us_chunk_create(made.size, &copy), {0}, 0};
    if (live->made.chunk && made.size)
        live->made.bytes = (struct us_bytes){memcpy(copy, made.data, made.size), made.size};
    us_encoder_free(encoder);
    return live->made.chunk || us_fail_memory(error);
}

static bool samples_kernel(const struct live *live)
{
    for (size_t i = 0; i < live->plan.events.count; i++)
        if (!live->plan.events.items[i].attr.exclude_kernel)
            return true;
    return false;
}

/* Sampling starts within the exec, a moment before the kernel gives the task its new name. */
static void name_child(const struct live *live, struct us_encoder *out,
                       const struct us_stamp *stamp)
{
    const char *slash = strrchr(live->options.child_program, '/');
    char name[16];
    snprintf(name, sizeof name, "%s", slash ? slash + 1 : live->options.child_program);
    uint32_t pid = live->options.child;
    us_encode_comm(out, stamp, &(struct us_comm_fields){.pid = pid, .tid = pid, .name = name});
}

/* These records have no time, so that they come before all others. */
static bool describe_the_past(struct live *live, struct us_error *error)
{
    struct us_encoder out = {.big_endian = US_HOST_BIG_ENDIAN};
    struct us_stamp stamp = {.event = live->recording.events.items[0]};
    if (samples_kernel(live) && !us_synthesize_kernel(&out, &stamp))
        us_warn(&live->options.warnings,
                "kernel frames will have no names, as /proc/kallsyms hides its addresses; run "
                "`sudo sysctl kernel.kptr_restrict=0`");
    if (samples_kernel(live))
        us_synthesize_loaded_bpf(&out, &stamp);
    if (live->target.starts_at_exec)
        name_child(live, &out, &stamp);
    struct us_task_ids *running = &live->target.running;
    if (live->target.system_wide)
        out.failed |= !us_list_processes(running);
    /* Those that began since the events were opened have inherited them, but gone unreported. */
    struct us_target later = {0};
    struct us_error ignored;
    if (live->options.pids && us_target_find(&later, &live->options, &ignored))
        running = &later.running;
    for (size_t i = 0; i < running->count; i++)
        us_synthesize_process(&out, &stamp, running->items[i]);
    us_target_free(&later);
    return keep_made(live, &out, error);
}

static bool finish_draining(struct live *live, struct us_error *error)
{
    live->drained = true;
    us_order_flush(live->order);
    errno = live->drain.failure;
    if (errno)
        return us_fail_errno(error, "cannot read the kernel's ring buffers");
    if (live->drain.tracking_loss)
        us_warn(&live->options.warnings,
                "the kernel lost %" PRIu64 " records of tasks and mappings, so some stacks may be "
                "cut short or misnamed",
                live->drain.tracking_loss);
    return true;
}

static bool take_span(struct live *live, struct us_error *error)
{
    struct us_span span;
    if (!us_backlog_take(live->drain.backlog, &span))
        return finish_draining(live, error);
    bool ok = true;
    for (struct us_record record; ok && span.bytes.size;)
        ok = decode(live, &span, &record, error) && us_order_push(live->order, &record, error);
    if (span.chunk)
        us_chunk_release(span.chunk);
    if (span.ends_round)
        us_order_end_round(live->order);
    return ok;
}

static enum us_next next_made(struct live *live, struct us_record *record, struct us_error *error)
{
    return decode(live, &live->made, record, error) ? US_NEXT_ITEM : US_NEXT_FAILED;
}

static enum us_next next_at_end(struct live *live, struct us_record *record, struct us_error *error)
{
    if (!live->ended && !us_finisher_end(&live->finisher, live->drain.end_time, error))
        return US_NEXT_FAILED;
    live->ended = true;
    enum us_next found = us_finisher_next(&live->finisher, live->order, record, error);
    if (found != US_NEXT_DONE)
        return found;
    /* Only here are all samples known; a file or an interval holds just some. */
    uint64_t lost = us_ledger_without_overruns(&live->ledger, live->drain.unreported_loss);
    if (!lost)
        return US_NEXT_DONE;
    struct us_encoder out = {.big_endian = US_HOST_BIG_ENDIAN};
    struct us_stamp stamp = {.event = live->recording.events.items[0],
                             .time = live->drain.end_time};
    us_encode_lost(&out, &stamp, lost);
    live->drain.unreported_loss = 0;
    return keep_made(live, &out, error) ? next_made(live, record, error) : US_NEXT_FAILED;
}

/* The samples that an exit makes due come next. */
static enum us_next next_in_order(struct live *live, struct us_record *record,
                                  struct us_error *error)
{
    enum us_next found = us_finisher_next(&live->finisher, live->order, record, error);
    struct us_encoder *due = &live->finisher.short_tasks.due;
    return found != US_NEXT_ITEM || !due->bytes.count || keep_made(live, due, error)
               ? found
               : US_NEXT_FAILED;
}

/* Only while a runtime is being read. */
static bool preview_is_due(struct live *live)
{
    enum { PREVIEW_MILLISECONDS = 30 };
    if (!live->finisher.waits || !live->drain.hasty_rounds ||
        us_now() - live->previewed_at < PREVIEW_MILLISECONDS * US_MILLISECOND)
        return false;
    live->previewed_at = us_now();
    return true;
}

static enum us_next find_next(struct live *live, struct us_record *record, struct us_error *error)
{
    if (live->made.bytes.size)
        return next_made(live, record, error);
    for (;;) {
        enum us_next found = next_in_order(live, record, error);
        if (found != US_NEXT_DONE)
            return found;
        if (live->drained)
            return next_at_end(live, record, error);
        if (preview_is_due(live)) {
            if (us_waits_preview(live->finisher.waits))
                continue;
            us_fail_memory(error);
            return US_NEXT_FAILED;
        }
        live->said_idle = !live->said_idle && us_backlog_would_block(live->drain.backlog);
        if (live->said_idle) {
            *record = (struct us_record){.type = US_RECORD_IDLE};
            return US_NEXT_ITEM;
        }
        if (!take_span(live, error))
            return US_NEXT_FAILED;
    }
}

static enum us_next next(struct us_source *source, struct us_record *record, struct us_error *error)
{
    struct live *live = (struct live *)source;
    enum us_next found = find_next(live, record, error);
    if (found == US_NEXT_ITEM) {
        us_pins_lend(&live->pins, record);
        if (record->type == PERF_RECORD_SAMPLE)
            us_ledger_count(&live->ledger, record, us_ledger_period(&live->ledger, record));
        live->recording.lost += us_record_lost(record);
        live->recording.throttles += record->type == PERF_RECORD_THROTTLE;
    }
    return found;
}

static void close_live(struct us_source *source)
{
    struct live *live = (struct live *)source;
    us_drain_join(&live->drain);
    us_pins_close(&live->pins);
    us_counters_close(&live->counters);
    us_collector_close(&live->collector);
    us_finisher_free(&live->finisher);
    us_control_close(&live->control);
    us_ledger_free(&live->ledger);
    if (live->order)
        us_order_destroy(live->order);
    if (live->made.chunk)
        us_chunk_release(live->made.chunk);
    us_backlog_destroy(live->drain.backlog);
    us_plan_free(&live->plan);
    us_target_free(&live->target);
    us_recording_free(&live->recording);
    free(live);
}

static const char *find_tracing(char path[PATH_MAX])
{
    static const char within_debugfs[] = "/tracing";
    if (us_find_mount("tracefs", NULL, path, PATH_MAX))
        return path;
    if (!us_find_mount("debugfs", NULL, path, PATH_MAX - sizeof within_debugfs))
        return NULL;
    memcpy(path + strlen(path), within_debugfs, sizeof within_debugfs);
    return path;
}

/* Whoever asks for dumps of a size or to keep, or for frame pointers, gets those. */
static bool wants_collector(const struct us_live_options *options)
{
    return !options->no_bpf && !options->frame_pointers && !options->dumps_only &&
           !options->keep_dumps && !options->dump_size;
}

/* If anything stands in the way, it leaves nothing open and the plan as it was. */
static bool open_with_collector(struct live *live)
{
    struct us_plan plan;
    struct us_error error;
    const char *obstacle = us_plan_copy(&plan, &live->plan)
                               ? us_collector_load(&live->collector, &plan, &live->target)
                               : "memory ran out";
    if (!obstacle)
        obstacle =
            us_counters_open(&live->counters, &plan, &live->target, live->options.ring_size, &error)
                ? us_collector_connect(&live->collector, &plan, &live->counters)
                : "the kernel would not attach it to these events";
    live->bpf_obstacle = obstacle;
    us_plan_free(obstacle ? &plan : &live->plan);
    if (obstacle) {
        us_counters_close(&live->counters);
        us_collector_close(&live->collector);
        return false;
    }
    live->plan = plan;
    live->recording.recorder_version = "unspool " UNSPOOL_VERSION_TEXT US_BPF_REMARK;
    return true;
}

static bool may_trace(void)
{
    const ino_t first_namespace = 0xeffffffc;
    struct us_rights rights = us_current_rights();
    struct stat pid_namespace;
    return (rights.privileged || rights.paranoid < 0) &&
           !stat("/proc/self/ns/pid", &pid_namespace) && pid_namespace.st_ino == first_namespace;
}

static bool open_with_dumps(struct live *live, const struct us_host *host, struct us_error *error)
{
    us_plan_trace_wakers(&live->plan, host, &live->options.warnings);
    return us_counters_open(&live->counters, &live->plan, &live->target, live->options.ring_size,
                            error);
}

static bool open_events(struct live *live, struct us_error *error)
{
    char tracing[PATH_MAX];
    long long max_stack = us_kernel_setting("perf_event_max_stack", 0);
    struct us_host host = {
        .kernel = us_arch_by_name(live->recording.arch, US_HOST_BIG_ENDIAN),
        .folders = {US_PMU_FOLDER,
                    live->options.events || live->options.wall ? find_tracing(tracing) : NULL},
        .max_frequency = (uint64_t)us_kernel_setting("perf_event_max_sample_rate", 100000),
        /* A longer chain would leave a sample no room for its dump. */
        .max_stack = (uint16_t)(max_stack < 2048 ? max_stack : 2048),
        .system_wide = live->target.system_wide,
        .inherits = live->target.tasks.items[0].inherit,
        .may_trace = live->options.wall && may_trace(),
    };
    if (!us_plan_make(&live->plan, &live->options, &host, error) ||
        !us_control_open(&live->control, live->options.delay, live->options.control, error))
        return false;
    live->plan.starts_paused = live->control.paused;
    if (live->target.cgroups.count > live->plan.events.count)
        return us_fail(error, US_ERROR_USAGE,
                       "more cgroups than events: the first cgroup goes with the first event, and "
                       "so on");
    uint32_t dump_size = live->plan.events.items[0].attr.sample_stack_user;
    if (!(wants_collector(&live->options) && open_with_collector(live)) &&
        !open_with_dumps(live, &host, error))
        return false;
    if (live->plan.events.items[0].attr.sample_stack_user < dump_size)
        us_warn(&live->options.warnings,
                "ring buffers of %zu KiB leave room for stack dumps of only %u bytes; see -m and "
                "`ulimit -l`",
                live->counters.ring_size / 1024, live->plan.events.items[0].attr.sample_stack_user);
    return us_describe_events(&live->recording, &live->plan, &live->target, &live->counters,
                              host.folders.tracing, error) &&
           us_collector_add_ids(&live->collector, &live->recording, error);
}

static bool prepare_queues(struct live *live, struct us_error *error)
{
    if (!us_finisher_init(&live->finisher, &live->recording, &live->plan, &live->target,
                          &live->counters, &live->collector))
        return us_fail_memory(error);
    live->order = us_order_create(&live->recording);
    live->drain =
        (struct us_drain){.counters = &live->counters,
                          .collector = &live->collector,
                          .recording = &live->recording,
                          .first_event = live->recording.events.items[0],
                          .backlog = us_backlog_create(),
                          .control = &live->control,
                          .pins = &live->pins,
                          .has_waits = live->plan.wait_period != 0,
                          .clock = live->plan.clock,
                          .sample_interval = live->plan.sample_interval,
                          .may_cut_dumps = !live->options.dumps_only && !live->options.keep_dumps};
    live->ledger.recording = &live->recording;
    return (live->order && live->drain.backlog && us_ledger_cover_events(&live->ledger)) ||
           us_fail_memory(error);
}

static struct live *open_live(const struct us_live_options *options, struct us_error *error)
{
    struct live *live = calloc(1, sizeof *live);
    if (!live) {
        us_fail_memory(error);
        return NULL;
    }
    live->source =
        (struct us_source){.recording = &live->recording, .next = next, .close = close_live};
    live->options = *options;
    pthread_mutex_init(&live->pins.lock, NULL);
    live->recording = (struct us_recording){
        .name = "the live recording", .big_endian = US_HOST_BIG_ENDIAN, .complete = true};
    if (us_describe_machine(&live->recording, error) &&
        us_target_find(&live->target, options, error) && open_events(live, error) &&
        prepare_queues(live, error))
        return live;
    close_live(&live->source);
    return NULL;
}

/* A task that began before its parent's events were open has inherited none. */
static bool may_have_missed_tasks(const struct live *live)
{
    struct us_target later = {0};
    struct us_error ignored;
    bool may = us_target_find(&later, &live->options, &ignored) &&
               !us_target_covers(&live->target, &later);
    us_target_free(&later);
    return may;
}

struct us_source *us_live_open(const struct us_live_options *options, struct us_error *error)
{
    enum { MOST_ATTEMPTS = 4 };
    struct live *live = open_live(options, error);
    for (int attempt = 1;
         live && options->pids && attempt < MOST_ATTEMPTS && may_have_missed_tasks(live);
         attempt++) {
        close_live(&live->source);
        live = open_live(options, error);
    }
    if (live && live->target.forbidden)
        us_warn(&options->warnings,
                "%zu of the target's descendants belong to another user or have changed their "
                "privileges, and are left out; run unspool with sudo",
                live->target.forbidden);
    return live ? &live->source : NULL;
}

bool us_live_start(struct us_source *source, struct us_error *error)
{
    struct live *live = (struct live *)source;
    /* /proc is read once the kernel reports changes, so that no mapping falls between the two. */
    bool at_exec = live->target.starts_at_exec;
    if (at_exec && !describe_the_past(live, error))
        return false;
    if (live->options.duration)
        live->drain.deadline = us_now() + live->options.duration;
    live->control.start = us_now();
    if (at_exec)
        return us_drain_start(&live->drain, error);
    /* Before the thread starts, which may let a paused recording go on at any time. */
    if (!us_counters_enable(&live->counters, live->plan.starts_paused, error))
        return false;
    uint64_t start = us_now();
    return us_drain_start(&live->drain, error) && describe_the_past(live, error) &&
           (us_finisher_adopt_threads(&live->finisher, start) || us_fail_memory(error));
}

void us_live_stop(struct us_source *source)
{
    us_drain_stop(&((struct live *)source)->drain);
}

void us_live_hurry(struct us_source *source, unsigned milliseconds)
{
    us_drain_hurry(&((struct live *)source)->drain, milliseconds);
}

void us_live_set_plan(void *source, struct us_plan_key key, struct us_bytes plan)
{
    us_collector_set_plan(&((struct live *)source)->collector, key, plan);
}

bool us_live_was_told_to_stop(struct us_source *source)
{
    return atomic_load(&((struct live *)source)->control.told_to_stop);
}

bool us_live_remark(struct us_source *source, const char *remark, struct us_error *error)
{
    struct us_recording *recording = &((struct live *)source)->recording;
    const char *line = recording->command_line ? recording->command_line : "";
    size_t size = strlen(line) + strlen(remark) + 1;
    char *longer = us_arena_alloc(&recording->arena, size);
    if (!longer)
        return us_fail_memory(error);
    snprintf(longer, size, "%s%s", line, remark);
    recording->command_line = longer;
    return true;
}

bool us_live_dump_was_cut(const struct us_event *event, const struct us_sample_fields *sample)
{
    return sample->stack.size == US_CUT_DUMP_SIZE && sample->stack_room == US_CUT_DUMP_SIZE &&
           event->attr.stack_size > US_CUT_DUMP_SIZE;
}

size_t us_live_backlog(struct us_source *source)
{
    return us_backlog_size(((struct live *)source)->drain.backlog);
}

uint64_t us_live_peak_rate(const struct us_source *source)
{
    const struct live *live = (const struct live *)source;
    return live->plan.samples_per_second * live->target.cpus.count;
}

bool us_live_uses_bpf(const struct us_source *source, const char **obstacle)
{
    const struct live *live = (const struct live *)source;
    *obstacle = live->bpf_obstacle;
    return live->collector.loaded;
}

uint64_t us_live_sample_interval(const struct us_source *source)
{
    return ((const struct live *)source)->plan.sample_interval;
}

size_t us_live_ring_size(const struct us_source *source)
{
    return ((const struct live *)source)->counters.ring_size;
}

uint64_t us_live_time(const struct us_source *source)
{
    return (uint64_t)us_clock(((const struct live *)source)->plan.clock);
}
