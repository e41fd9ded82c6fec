#include "session/step_writer.h"

#include "source/format.h"

/* Whether debug files or binaries that are not here could take the stack further. */
static bool could_be_finished_elsewhere(const struct us_sample *sample)
{
    if (sample->fields.trailer.runtime.size) /* its frames would be lost with the process */
        return false;
    if (sample->end == US_END_NO_BINARY || sample->end == US_END_WRONG_BINARY)
        return true;
    if (sample->end != US_END_NO_UNWIND_INFO || !sample->frame_count)
        return false;
    const struct us_region *last = sample->frames[sample->frame_count - 1].region;
    return last && last->kind == US_REGION_MODULE;
}

static bool stores_dumps(const struct us_live_options *live)
{
    return live->dumps_only || (live->keep_dumps && !live->frame_pointers);
}

static bool write_deferred(struct us_step_writer *out, const struct us_step *step,
                           struct us_error *error)
{
    const struct us_sample_fields *fields = &step->sample->fields;
    struct us_sample_edit edit;
    out->dumps += fields->stack.size != 0;
    if (!us_build_id_saver_keep_all(out->saver, fields->time, error))
        return false;
    if (out->live->dumps_only || !fields->stack.size)
        return us_writer_record(out->writer, step->record, error);
    return (us_perf_chain_defer(&out->chain, fields, &edit) || us_fail_memory(error)) &&
           us_writer_sample(out->writer, step->record, &edit, error);
}

/* A reader goes by time, so a sample that is written late may need its function named again. */
static bool name_function(struct us_step_writer *out, const struct us_sample *sample, uint64_t id,
                          enum us_language language, struct us_error *error)
{
    uint64_t time = sample->fields.time;
    uint32_t *number = us_map_at(&out->function_numbers, id, 0);
    if (number && *number != US_NONE && out->function_times.items[*number] <= time)
        return true;
    if (!number || !us_vec_push(&out->function_times, time))
        return us_fail_memory(error);
    *number = (uint32_t)out->function_times.count - 1;
    const struct us_recording *recording = us_pipeline_recording(out->pipeline);
    struct us_encoder encoder = {.big_endian = recording->big_endian};
    struct us_record record;
    us_encode_function(&encoder, &(struct us_stamp){sample->event, time, sample->fields.cpu},
                       us_functions_find(us_pipeline_functions(out->pipeline), id, language));
    bool written = !encoder.failed && us_record_decode(recording, us_encoded(&encoder), &record)
                       ? us_writer_record(out->writer, &record, error)
                       : us_fail_memory(error);
    us_encoder_free(&encoder);
    return written;
}

static bool name_functions(struct us_step_writer *out, const struct us_sample *sample,
                           struct us_error *error)
{
    struct us_stored_frames frames = {0};
    us_sample_interpreted(sample, &frames);
    for (uint32_t i = 0; i < frames.count; i++)
        if (!name_function(out, sample, us_stored_frame(&frames, i).function, frames.language,
                           error))
            return false;
    return true;
}

static bool write_sample(struct us_step_writer *out, const struct us_step *step,
                         struct us_error *error)
{
    const struct us_sample *sample = step->sample;
    if (stores_dumps(out->live) &&
        (sample->raw || (sample->fields.stack.size && could_be_finished_elsewhere(sample))))
        return write_deferred(out, step, error);
    struct us_sample_edit edit;
    if (!us_perf_chain_finish(&out->chain, step, us_pipeline_kernel_arch(out->pipeline), &edit))
        return us_fail_memory(error);
    edit.keep_user_regs = out->live->user_regs != NULL;
    return name_functions(out, sample, error) &&
           us_build_id_saver_keep_frames(out->saver, sample, error) &&
           us_writer_sample(out->writer, step->record, &edit, error);
}

bool us_step_writer_write(struct us_step_writer *out, const struct us_step *step,
                          struct us_error *error)
{
    if (step->sample)
        return write_sample(out, step, error);
    return us_writer_record(out->writer, step->record, error);
}

/* Unless the user asked for them, the file's samples have no field for stack memory or registers.
 * The size of the dumps that were unwound stays, for `check` to advise by. */
static void edit_attr(void *context, const struct us_event *event, struct us_attr *attr)
{
    (void)event;
    const struct us_live_options *live = ((const struct us_step_writer *)context)->live;
    if (stores_dumps(live))
        return;
    attr->sample_type &=
        ~(uint64_t)(PERF_SAMPLE_STACK_USER | (live->user_regs ? 0 : PERF_SAMPLE_REGS_USER));
    if (live->frame_pointers)
        attr->stack_size = 0;
}

bool us_step_writer_open(struct us_step_writer *out, struct us_writer_options options,
                         struct us_error *error)
{
    options.edit_attr = edit_attr;
    options.context = out;
    out->writer = us_writer_create(us_pipeline_recording(out->pipeline), &options, error);
    if (!out->writer || !us_writer_checkpoint(out->writer, error))
        return false;
    out->saver = us_build_id_saver_create(out->pipeline, out->writer, options.fd,
                                          out->copies ? &out->copying : NULL, error);
    return out->saver != NULL;
}

bool us_step_writer_finish(struct us_step_writer *out, struct us_error *error)
{
    return us_writer_finish(out->writer, error);
}

void us_step_writer_close(struct us_step_writer *out)
{
    us_build_id_saver_destroy(out->saver);
    us_writer_destroy(out->writer);
    us_perf_chain_free(&out->chain);
    us_map_free(&out->function_numbers);
    us_vec_free(&out->function_times);
    out->saver = NULL;
    out->writer = NULL;
}
