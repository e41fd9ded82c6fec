#include "session/runtimes.h"

#include "pipeline/recover.h"
#include "record/live.h"
#include "record/system.h"
#include "runtime/processes.h"
#include "source/format.h"

#include <time.h>

enum { URGENT_MILLISECONDS = 4 };

struct us_runtimes {
    struct us_source *source;
    struct us_functions *functions;
    struct us_runtime_processes processes;
    struct us_unwinder *unwinder; /* made when a runtime first guides it */
    uint32_t collections;         /* of the machine, at that time */
    struct us_guide guide;

    /* Of the sample at hand. */
    struct us_runtime_process *process;
    struct us_reading reading;
    struct us_sample sample;
    US_VEC(struct us_frame) frames;
    bool is_own[US_MAX_FRAMES];
    struct us_encoder stored;
};

static enum us_guidance ask_runtime(void *context, const struct us_guide_step *step)
{
    struct us_runtimes *runtimes = context;
    if (step->snapshot->arch != runtimes->reading.arch)
        return US_GUIDE_PASSES;
    runtimes->reading.dump = step->snapshot->stack;
    return runtimes->process->found.runtime->step(&runtimes->reading, step);
}

static bool runtime_claims(void *context, const struct us_snapshot *snapshot,
                           const struct us_frame *frame)
{
    struct us_runtimes *runtimes = context;
    return runtimes->process->found.runtime->claims(&runtimes->reading, snapshot, frame);
}

static bool guides(const struct us_runtime_process *process)
{
    return process && process->found.runtime->step && !process->found.gap;
}

static bool has_guide(void *context, uint32_t pid)
{
    return guides(us_runtime_process(&((struct us_runtimes *)context)->processes, pid));
}

static const char *file_of(const struct us_frame *frame)
{
    const struct us_mapping *mapping = us_frame_mapping(frame);
    return mapping ? mapping->name : "";
}

struct us_runtimes *us_runtimes_create(struct us_source *source, struct us_pipeline *pipeline)
{
    struct us_runtimes *runtimes = calloc(1, sizeof *runtimes);
    if (!runtimes)
        return NULL;
    const char *obstacle;
    if (us_live_uses_bpf(source, &obstacle))
        runtimes->processes = (struct us_runtime_processes){us_live_set_plan, .context = source};
    runtimes->source = source;
    runtimes->reading.file_of = file_of;
    runtimes->functions = us_pipeline_functions(pipeline);
    us_pipeline_defer(pipeline, (struct us_deferral){has_guide, runtimes});
    runtimes->stored.big_endian = US_HOST_BIG_ENDIAN;
    return runtimes;
}

void us_runtimes_destroy(struct us_runtimes *runtimes)
{
    if (!runtimes)
        return;
    us_runtime_processes_free(&runtimes->processes);
    us_unwinder_destroy(runtimes->unwinder);
    us_vec_free(&runtimes->reading.guided);
    us_vec_free(&runtimes->reading.frames);
    us_vec_free(&runtimes->frames);
    us_encoder_free(&runtimes->stored);
    free(runtimes);
}

static uint64_t now_for(const struct us_event *event)
{
    struct timespec now;
    clock_gettime(event->attr.flags & US_ATTR_USE_CLOCK_ID ? event->attr.clock_id : CLOCK_MONOTONIC,
                  &now);
    return (uint64_t)now.tv_sec * US_SECOND + (uint64_t)now.tv_nsec;
}

static void hurry_for(struct us_runtimes *runtimes, const struct us_runtime_process *process)
{
    if (!process || process->found.gap)
        return;
    /* What BPF captures seldom needs the process, so it is not worth a round for each sample. */
    const struct us_runtime *runtime = process->found.runtime;
    uint64_t interval = 2 * us_live_sample_interval(runtimes->source) / US_MILLISECOND;
    bool may_wait = runtime->capture_plan && interval > runtime->patience;
    us_live_hurry(runtimes->source, may_wait ? (unsigned)interval : runtime->patience);
}

static void begin_reading(struct us_runtimes *runtimes, struct us_runtime_process *process)
{
    const struct us_sample *sample = &runtimes->sample;
    struct us_reading *reading = &runtimes->reading;
    us_runtime_process_begin(process, sample->fields.tid, sample->fields.time,
                             now_for(sample->event));
    runtimes->process = process;
    reading->arch = process->found.arch;
    reading->layout = process->found.layout;
    reading->remote = &process->remote;
    reading->notebook = &process->notebook;
    reading->captured = sample->fields.runtime;
    reading->can_capture = runtimes->processes.set_plan;
    reading->guided.count = reading->frames.count = 0;
    reading->gap = process->found.gap;
    reading->came_late = false;
    reading->is_own = runtimes->is_own;
}

static struct us_memory dump_of(const struct us_sample *sample)
{
    struct us_bytes dump = sample->fields.stack;
    uint32_t red_zone = sample->fields.red_zone;
    return sample->stack_pointer && dump.size
               ? (struct us_memory){sample->stack_pointer,
                                    {dump.data - red_zone, dump.size + red_zone}}
               : (struct us_memory){0};
}

/* The workers know no runtime's rules, so a process that generates code is unwound here. */
static bool unwind(struct us_runtimes *runtimes, const struct us_step *step, bool is_guided)
{
    if (step->view->collections != runtimes->collections) {
        us_unwinder_destroy(runtimes->unwinder);
        runtimes->unwinder = NULL;
        runtimes->collections = step->view->collections;
    }
    if (!runtimes->unwinder && !(runtimes->unwinder = us_unwinder_create()))
        return false;
    bool claims = is_guided && runtimes->process->found.runtime->claims;
    runtimes->guide = (struct us_guide){ask_runtime, claims ? runtime_claims : NULL, runtimes};
    us_unwinder_set_guide(runtimes->unwinder, is_guided ? &runtimes->guide : NULL);
    runtimes->sample.raw = runtimes->sample.deferred = false;
    us_recover_stack(runtimes->unwinder, step->view, step->record->misc, &runtimes->sample,
                     runtimes->frames.items);
    return true;
}

static bool is_generated(const struct us_frame *frame)
{
    return frame->region && frame->region->kind == US_REGION_ANONYMOUS;
}

/* Returns whether any frame may be running the language. */
static bool take_user_stack(struct us_runtimes *runtimes)
{
    const struct us_sample *sample = &runtimes->sample;
    const struct us_detected *found = &runtimes->process->found;
    struct us_stack *stack = &runtimes->reading.stack;
    *stack = (struct us_stack){runtimes->frames.items + sample->kernel_count, US_MAX_FRAMES,
                               sample->frame_count - sample->kernel_count, .end = sample->end};
    /* The session would drop these later, and the stored frames must agree with the chain. */
    while (us_end_is_broken(stack->end) && stack->count > 1 &&
           !stack->frames[stack->count - 1].region)
        stack->count--;
    bool may_run_language = false;
    for (size_t i = 0; i < stack->count; i++) {
        runtimes->is_own[i] = stack->frames[i].ip - found->start < found->end - found->start;
        may_run_language |=
            found->runtime->step ? is_generated(&stack->frames[i]) : runtimes->is_own[i];
    }
    return may_run_language;
}

static void describe(struct us_runtimes *runtimes)
{
    struct us_reading *reading = &runtimes->reading;
    struct us_runtime_process *process = runtimes->process;
    const struct us_runtime *runtime = process->found.runtime;
    bool may_run_language = take_user_stack(runtimes);
    if (process->found.gap || (runtime->step && !reading->dump.bytes.size))
        reading->gap = !may_run_language    ? US_GAP_NONE
                       : process->found.gap ? process->found.gap
                                            : US_GAP_NOT_READ;
    else
        runtime->describe(reading);
    if (reading->gap == US_GAP_EXITED && process->is_forbidden)
        reading->gap = US_GAP_NO_ACCESS;
    if (reading->came_late)
        us_live_hurry(runtimes->source, URGENT_MILLISECONDS);
    if (reading->gap == US_GAP_TOO_EARLY)
        us_runtime_process_renew_plan(&runtimes->processes, process);
}

static bool store_frames(struct us_runtimes *runtimes)
{
    const struct us_reading *reading = &runtimes->reading;
    struct us_sample *sample = &runtimes->sample;
    sample->frame_count = sample->kernel_count + (uint32_t)reading->stack.count;
    sample->caller_missing = false;
    for (size_t i = 0; i < reading->stack.count; i++)
        sample->caller_missing |= reading->stack.frames[i].callee_skipped;
    sample->end = reading->stack.end;
    if (!reading->frames.count && !reading->gap)
        return true;
    us_functions_trim(runtimes->functions);
    for (size_t i = 0; i < reading->frames.count; i++)
        if (!us_functions_add(runtimes->functions, reading->frames.items[i].function))
            return false;
    runtimes->stored.bytes.count = 0;
    us_encode_stored_frames(&runtimes->stored, runtimes->process->found.runtime->language,
                            reading->gap, reading->frames.items, reading->frames.count,
                            runtimes->is_own, reading->stack.count);
    sample->fields.trailer.runtime = us_encoded(&runtimes->stored);
    return !runtimes->stored.failed;
}

static bool follow_sample(struct us_runtimes *runtimes, struct us_step *step)
{
    const struct us_sample *sample = step->sample;
    struct us_runtime_process *process =
        us_runtime_process(&runtimes->processes, sample->fields.pid);
    if (!sample->deferred && (!process || sample->raw))
        return true;
    if (!us_vec_reserve(&runtimes->frames, us_frames_needed(sample)))
        return false;
    runtimes->sample = *sample;
    runtimes->sample.frames = runtimes->frames.items;
    step->sample = &runtimes->sample;
    if (process)
        begin_reading(runtimes, process);
    bool is_guided = guides(process) && sample->fields.stack.size;
    if (sample->deferred || is_guided) {
        if (!unwind(runtimes, step, is_guided))
            return false;
    } else if (sample->frame_count) {
        memcpy(runtimes->frames.items, sample->frames,
               sample->frame_count * sizeof *sample->frames);
    }
    sample = step->sample;
    if (!process || sample->frame_count == sample->kernel_count ||
        sample->arch != process->found.arch)
        return true;
    hurry_for(runtimes, process);
    runtimes->reading.dump = dump_of(sample);
    runtimes->reading.space = (struct us_space){us_view_find_user, .context = step->view};
    describe(runtimes);
    return !process->notebook.out_of_memory && store_frames(runtimes);
}

static bool follow_mapping(struct us_runtimes *runtimes, const struct us_record *record)
{
    struct us_mmap_fields mmap;
    if ((record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER ||
        !us_parse_mmap(record, &mmap) || !mmap.executable)
        return true;
    struct us_mapped_file mapped = {mmap.pid,         mmap.path,  mmap.start,   mmap.length,
                                    mmap.file_offset, mmap.inode, mmap.build_id};
    if (!us_runtime_processes_map(&runtimes->processes, &mapped))
        return false;
    hurry_for(runtimes, us_runtime_process(&runtimes->processes, mmap.pid));
    return true;
}

static bool follow_task(struct us_runtimes *runtimes, const struct us_record *record)
{
    struct us_task_fields task;
    if (!us_parse_task(record, &task) || task.pid != task.tid || task.synthesized)
        return true;
    if (record->type == PERF_RECORD_FORK)
        return us_runtime_processes_fork(&runtimes->processes, task.parent_pid, task.pid);
    us_runtime_processes_exit(&runtimes->processes, task.pid);
    return true;
}

bool us_runtimes_follow(struct us_runtimes *runtimes, struct us_step *step)
{
    struct us_comm_fields comm;
    switch (step->record->type) {
    case PERF_RECORD_SAMPLE:
        return !step->sample || follow_sample(runtimes, step);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        return follow_mapping(runtimes, step->record);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        return follow_task(runtimes, step->record);
    case PERF_RECORD_COMM:
        if (us_parse_comm(step->record, &comm) && comm.exec)
            us_runtime_processes_exec(&runtimes->processes, comm.pid);
        return true;
    case US_RECORD_IDLE:
        us_runtime_processes_sweep(&runtimes->processes, us_live_time(runtimes->source));
        return true;
    default:
        return true;
    }
}
