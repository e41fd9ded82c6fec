#include "output/formats/perf.h"

#include "output/formats/perf_chain.h"
#include "source/format.h"
#include "sys/sink.h"

#include <sys/stat.h>

struct rewrite {
    struct us_pipeline *pipeline;
    struct us_writer *writer;
    struct us_perf_chain chain;
};

static bool has_stacks(const struct us_event *event)
{
    return event->attr.sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
}

/* True where the user registers were recorded to unwind with, rather than for their own sake. */
static bool registers_serve_unwinding(const struct rewrite *rewrite, const struct us_event *event)
{
    const struct us_arch *kernel = us_pipeline_kernel_arch(rewrite->pipeline);
    return event->attr.sample_type & PERF_SAMPLE_STACK_USER ||
           (kernel && event->attr.user_regs_mask == kernel->sampling.leaf_mask);
}

static void edit_attr(void *context, const struct us_event *event, struct us_attr *attr)
{
    const struct rewrite *rewrite = context;
    if (!has_stacks(event))
        return;
    attr->sample_type =
        (attr->sample_type | PERF_SAMPLE_CALLCHAIN) & ~(uint64_t)PERF_SAMPLE_STACK_USER;
    attr->stack_size = 0;
    attr->flags &=
        ~(US_ATTR_EXCLUDE_CALLCHAIN_USER | US_ATTR_DEFER_CALLCHAIN | US_ATTR_DEFER_OUTPUT);
    /* Our own recorder leaves registers in a finished sample only on request. */
    const char *recorder = us_pipeline_recording(rewrite->pipeline)->recorder_version;
    if (registers_serve_unwinding(rewrite, event) && !(recorder && strstr(recorder, "unspool")))
        attr->sample_type &= ~(uint64_t)PERF_SAMPLE_REGS_USER;
}

static bool write_step(struct rewrite *rewrite, const struct us_step *step, struct us_error *error)
{
    const struct us_sample *sample = step->sample;
    if (step->record->type == US_RECORD_IDLE)
        return true;
    if (!sample || !has_stacks(sample->event))
        return us_writer_record(rewrite->writer, step->record, error);
    struct us_sample_edit edit;
    if (!us_perf_chain_finish(&rewrite->chain, step, us_pipeline_kernel_arch(rewrite->pipeline),
                              &edit))
        return us_fail_memory(error);
    edit.keep_user_regs =
        sample->fields.trailer.present || !registers_serve_unwinding(rewrite, sample->event);
    return us_writer_sample(rewrite->writer, step->record, &edit, error);
}

static bool makes_file(const struct us_sink *sink)
{
    return sink->unnamed || sink->temporary_path;
}

static bool write_steps(struct rewrite *rewrite, struct us_writer_options options,
                        struct us_error *error)
{
    /* A pipe has described itself only once its first record has come. */
    struct us_step step;
    enum us_next next = us_pipeline_step(rewrite->pipeline, &step, error);
    if (next == US_NEXT_FAILED)
        return false;
    options.edit_attr = edit_attr;
    options.context = rewrite;
    rewrite->writer = us_writer_create(us_pipeline_recording(rewrite->pipeline), &options, error);
    if (!rewrite->writer)
        return false;
    while (next == US_NEXT_ITEM && write_step(rewrite, &step, error))
        next = us_pipeline_step(rewrite->pipeline, &step, error);
    bool ok = next == US_NEXT_DONE && us_writer_finish(rewrite->writer, error);
    us_writer_destroy(rewrite->writer);
    return ok;
}

bool us_write_perf_to(struct us_pipeline *pipeline, struct us_writer_options file,
                      struct us_error *error)
{
    struct rewrite rewrite = {.pipeline = pipeline};
    bool ok = write_steps(&rewrite, file, error);
    us_perf_chain_free(&rewrite.chain);
    return ok;
}

bool us_write_perf(struct us_pipeline *pipeline, const char *path, struct us_error *error)
{
    struct us_sink sink;
    if (!us_sink_open(&sink, path, error))
        return false;
    /* As private as any recording, where the file system has modes at all. */
    if (makes_file(&sink))
        (void)fchmod(sink.fd, S_IRUSR | S_IWUSR);
    struct us_writer_options file = {sink.fd, sink.path, .pipe_format = !makes_file(&sink)};
    bool ok = us_write_perf_to(pipeline, file, error) && us_sink_commit(&sink, error);
    us_sink_discard(&sink);
    return ok;
}
