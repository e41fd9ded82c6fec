#include "pipeline/pipeline.h"

#include "pipeline/filter.h"
#include "pipeline/queue.h"
#include "pipeline/stitch.h"
#include "source/format.h"
#include "sys/threads.h"

#include <inttypes.h>

enum { DAMAGE_WARNINGS = 10 };

struct us_pipeline {
    struct us_pipeline_options options;
    struct us_source *source;
    struct us_store *store;
    struct us_machine *machine;
    struct us_functions *functions;
    struct us_filter filter;
    struct us_queue *queue;
    struct us_stitcher stitcher;
    struct us_stack_interner interner;
    struct us_sample_watcher watcher;
    struct us_deferral deferral;
    struct us_totals totals;
    uint64_t damaged;

    /* The reading end runs ahead; its failure waits here until what came before is handed out. */
    enum us_next reading;
    struct us_error reading_error;
    bool idle, skip_unwinding;

    struct us_batch *batch; /* being handed out */
    size_t position;
};

static bool assemble(struct us_pipeline *pipeline, struct us_error *error)
{
    struct us_pipeline_options *options = &pipeline->options;
    if (options->jobs > US_MAX_JOBS)
        return us_fail(error, US_ERROR_USAGE, "at most %d jobs can run", US_MAX_JOBS);
    if (!options->jobs)
        options->jobs = us_default_jobs();
    if (!us_filter_init(&pipeline->filter, &options->filter, error))
        return false;
    pipeline->store = us_store_create(&options->store, error);
    if (!pipeline->store)
        return false;
    pipeline->machine = us_machine_create(pipeline->source->recording, pipeline->store);
    if (pipeline->machine && options->store.live)
        us_machine_forget_the_dead(pipeline->machine);
    pipeline->queue = us_queue_create(options->jobs);
    pipeline->functions = us_functions_create();
    return (pipeline->machine && pipeline->queue && pipeline->functions) || us_fail_memory(error);
}

struct us_pipeline *us_pipeline_create(struct us_source *source,
                                       const struct us_pipeline_options *options,
                                       struct us_error *error)
{
    struct us_pipeline *pipeline = calloc(1, sizeof *pipeline);
    if (!pipeline) {
        source->close(source);
        if (options->cleanup)
            options->cleanup(options->cleanup_context);
        us_pipeline_destroy(options->joined);
        us_fail_memory(error);
        return NULL;
    }
    pipeline->options = *options;
    pipeline->source = source;
    pipeline->reading = US_NEXT_ITEM;
    if (assemble(pipeline, error))
        return pipeline;
    us_pipeline_destroy(pipeline);
    return NULL;
}

void us_pipeline_destroy(struct us_pipeline *pipeline)
{
    if (!pipeline)
        return;
    us_queue_destroy(pipeline->queue);
    us_functions_destroy(pipeline->functions);
    us_stitcher_free(&pipeline->stitcher);
    us_machine_destroy(pipeline->machine);
    if (pipeline->store)
        us_store_destroy(pipeline->store);
    us_filter_free(&pipeline->filter);
    pipeline->source->close(pipeline->source);
    if (pipeline->options.cleanup)
        pipeline->options.cleanup(pipeline->options.cleanup_context);
    us_pipeline_destroy(pipeline->options.joined);
    free(pipeline);
}

static void report_damage(struct us_pipeline *pipeline, const struct us_record *record)
{
    if (pipeline->damaged++ < DAMAGE_WARNINGS)
        us_warn(&pipeline->options.store.warnings,
                "%s: skipped a damaged %s at offset %" PRIu64 ": its fields do not fit its size",
                pipeline->source->recording->name,
                record->type == PERF_RECORD_SAMPLE ? "sample" : "record", record->offset);
}

/* A waker goes by the thread that it woke. */
static struct us_record as_filtered(const struct us_record *sample)
{
    struct us_record subject = *sample;
    struct us_sample_fields fields;
    if (us_parse_sample(sample, &fields)) {
        subject.pid = (uint32_t)(fields.address >> 32);
        subject.tid = (uint32_t)fields.address;
    }
    return subject;
}

static enum us_treatment treatment_of(const struct us_pipeline *pipeline,
                                      const struct us_record *sample)
{
    const struct us_deferral *deferral = &pipeline->deferral;
    return pipeline->skip_unwinding                                             ? US_LEFT_RAW
           : deferral->wants && deferral->wants(deferral->context, sample->pid) ? US_DEFERRED
                                                                                : US_UNWOUND;
}

/* False when memory runs out. */
static bool admit(struct us_pipeline *pipeline, const struct us_record *record,
                  struct us_batch *batch)
{
    if (record->type == PERF_RECORD_SAMPLE) {
        uint32_t view = us_batch_view(batch, pipeline->machine, record), subject_view = view;
        const struct us_record *subject = record;
        struct us_record waiter;
        if (us_filter_chooses_tasks(&pipeline->filter) && us_event_is_waker(record->event)) {
            waiter = as_filtered(record);
            subject = &waiter;
            subject_view = us_batch_view(batch, pipeline->machine, subject);
        }
        if (view == US_NONE || subject_view == US_NONE)
            return false;
        if (us_filter_keeps(&pipeline->filter, subject, batch->views.items[subject_view].view.comm))
            return us_batch_add(batch, record, view, treatment_of(pipeline, record));
        pipeline->totals.filtered++;
        return true;
    }
    struct us_runtime_function function;
    if (record->type == US_RECORD_FUNCTION &&
        us_parse_function_record(record->bytes, pipeline->source->recording->big_endian,
                                 &function) &&
        !us_functions_add(pipeline->functions, &function))
        return false;
    pipeline->idle = record->type == US_RECORD_IDLE;
    enum us_applied applied = us_machine_apply(pipeline->machine, record);
    if (applied == US_APPLIED_MALFORMED)
        report_damage(pipeline, record);
    record = us_machine_annotated(pipeline->machine, record);
    return applied != US_APPLIED_NO_MEMORY &&
           us_batch_add(batch,
                        pipeline->idle ? &(struct us_record){.type = US_RECORD_IDLE} : record,
                        US_NONE, US_UNWOUND);
}

static bool may_read(const struct us_pipeline *pipeline)
{
    return pipeline->reading == US_NEXT_ITEM && !pipeline->idle;
}

static void read_ahead(struct us_pipeline *pipeline)
{
    while (may_read(pipeline)) {
        struct us_batch *batch = us_queue_vacancy(pipeline->queue);
        if (!batch)
            break;
        batch->interner = pipeline->interner.intern ? &pipeline->interner : NULL;
        batch->keeps_samples = !batch->interner || pipeline->watcher.see;
        while (!us_batch_is_full(batch) && may_read(pipeline)) {
            struct us_record record;
            pipeline->reading =
                pipeline->source->next(pipeline->source, &record, &pipeline->reading_error);
            if (pipeline->reading == US_NEXT_ITEM && !admit(pipeline, &record, batch)) {
                us_fail_memory(&pipeline->reading_error);
                pipeline->reading = US_NEXT_FAILED;
            }
        }
        us_queue_submit(pipeline->queue);
    }
    const struct us_recording *recording = pipeline->source->recording;
    if (pipeline->options.progress)
        pipeline->options.progress(pipeline->options.progress_context, recording->bytes_read,
                                   recording->bytes_total);
}

static enum us_next finish(struct us_pipeline *pipeline, struct us_error *error)
{
    const struct us_recording *recording = pipeline->source->recording;
    if (pipeline->damaged > DAMAGE_WARNINGS)
        us_warn(&pipeline->options.store.warnings, "%s: skipped %" PRIu64 " damaged records in all",
                recording->name, pipeline->damaged);
    pipeline->damaged = 0;
    if (pipeline->reading == US_NEXT_FAILED) {
        *error = pipeline->reading_error;
        return US_NEXT_FAILED;
    }
    return us_filter_check_events(&pipeline->filter, recording, error) ? US_NEXT_DONE
                                                                       : US_NEXT_FAILED;
}

static enum us_next next_batch(struct us_pipeline *pipeline, struct us_error *error)
{
    if (pipeline->batch && !pipeline->batch->out_of_memory)
        us_queue_drop_oldest(pipeline->queue);
    read_ahead(pipeline);
    pipeline->batch = us_queue_oldest(pipeline->queue);
    pipeline->position = 0;
    if (us_store_out_of_memory(pipeline->store) ||
        (pipeline->batch && pipeline->batch->out_of_memory)) {
        pipeline->position = SIZE_MAX;
        us_fail_memory(error);
        return US_NEXT_FAILED;
    }
    return pipeline->batch ? US_NEXT_ITEM : finish(pipeline, error);
}

static void count_sample(struct us_totals *totals, enum us_end end)
{
    totals->samples++;
    totals->broken += us_end_is_broken(end);
    if (end < US_END_COUNT)
        totals->ends[end]++;
}

/* Leaves the step without a sample if it was damaged. False when memory runs out. */
static bool commit_sample(struct us_pipeline *pipeline, size_t index, struct us_step *step)
{
    struct us_batch *batch = pipeline->batch;
    if (batch->interner && batch->summaries.items[index].event) {
        step->summary = &batch->summaries.items[index];
        count_sample(&pipeline->totals, step->summary->end);
    }
    if (!batch->keeps_samples)
        return true;
    struct us_sample *sample = &batch->samples.items[index];
    if (!sample->event)
        return true;
    step->view = &batch->views.items[batch->items.items[index].view].view;
    if (pipeline->options.stitch && !us_stitch(&pipeline->stitcher, step->view->life, sample))
        return false;
    if (!batch->interner) {
        step->sample = sample;
        count_sample(&pipeline->totals, sample->end);
    }
    return !pipeline->watcher.see || pipeline->watcher.see(pipeline->watcher.context, sample);
}

enum us_next us_pipeline_step(struct us_pipeline *pipeline, struct us_step *step,
                              struct us_error *error)
{
    for (;;) {
        if (!pipeline->batch || pipeline->position >= pipeline->batch->items.count) {
            enum us_next next = next_batch(pipeline, error);
            if (next != US_NEXT_ITEM)
                return next;
            continue;
        }
        size_t index = pipeline->position++;
        const struct us_record *record = &pipeline->batch->items.items[index].record;
        *step = (struct us_step){.record = record};
        if (record->type != PERF_RECORD_SAMPLE) {
            pipeline->idle &= record->type != US_RECORD_IDLE;
            return US_NEXT_ITEM;
        }
        if (!commit_sample(pipeline, index, step)) {
            us_fail_memory(error);
            return US_NEXT_FAILED;
        }
        if (step->sample || step->summary)
            return US_NEXT_ITEM;
        report_damage(pipeline, record);
    }
}

enum us_next us_pipeline_next(struct us_pipeline *pipeline, const struct us_sample **sample,
                              struct us_error *error)
{
    struct us_step step = {0};
    enum us_next next;
    do
        next = us_pipeline_step(pipeline, &step, error);
    while (next == US_NEXT_ITEM && !step.sample);
    *sample = step.sample;
    return next;
}

void us_pipeline_summarize(struct us_pipeline *pipeline, struct us_stack_interner interner)
{
    if (!pipeline->options.stitch)
        pipeline->interner = interner;
}

void us_pipeline_watch(struct us_pipeline *pipeline, struct us_sample_watcher watcher)
{
    pipeline->watcher = watcher;
}

void us_pipeline_keep_wakers(struct us_pipeline *pipeline)
{
    pipeline->filter.keeps_wakers = true;
}

void us_pipeline_stop(struct us_pipeline *pipeline)
{
    us_queue_stop(pipeline->queue);
}

void us_pipeline_skip_unwinding(struct us_pipeline *pipeline, bool skip)
{
    pipeline->skip_unwinding = skip;
}

void us_pipeline_defer(struct us_pipeline *pipeline, struct us_deferral deferral)
{
    pipeline->deferral = deferral;
}

const struct us_recording *us_pipeline_recording(const struct us_pipeline *pipeline)
{
    return pipeline->source->recording;
}

const struct us_pipeline_options *us_pipeline_options(const struct us_pipeline *pipeline)
{
    return &pipeline->options;
}

struct us_store *us_pipeline_store(const struct us_pipeline *pipeline)
{
    return pipeline->store;
}

struct us_functions *us_pipeline_functions(const struct us_pipeline *pipeline)
{
    return pipeline->functions;
}

const struct us_arch *us_pipeline_kernel_arch(const struct us_pipeline *pipeline)
{
    return us_machine_arch(pipeline->machine);
}

const struct us_totals *us_pipeline_totals(const struct us_pipeline *pipeline)
{
    return &pipeline->totals;
}
