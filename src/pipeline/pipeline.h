/* The pipeline: records in, samples with their stacks out, in order. One thread calls these
 * functions; workers unwind behind them. */
#ifndef US_PIPELINE_PIPELINE_H
#define US_PIPELINE_PIPELINE_H

#include "pipeline/filter.h"
#include "pipeline/sample.h"
#include "runtime/functions.h"

/* Strings are borrowed for the life of the pipeline. Zero is the default for every field. */
struct us_pipeline_options {
    struct us_store_options store; /* its warnings serve the whole pipeline */
    struct us_filter_options filter;
    unsigned jobs; /* threads, the caller's included; zero is one for each CPU, up to 8 */
    bool no_inline, no_demangle, stitch, interpreter_frames;
    /* Called now and then on the calling thread; `total` is zero when unknown. */
    void (*progress)(void *context, uint64_t bytes, uint64_t total);
    void *progress_context;
    /* Called last when the pipeline is destroyed, for whatever the strings above borrow from. */
    void (*cleanup)(void *context);
    void *cleanup_context;
    /* Another recording, which commands read after this one as if they were one. It is destroyed
     * with this one, also when creating this one fails. */
    struct us_pipeline *joined;
};

/* Valid until the next step. */
struct us_step {
    const struct us_record *record;
    /* If the record is a sample, one of these is not null. */
    const struct us_sample *sample;
    const struct us_sample_summary *summary;
    struct us_task_view *view; /* of `sample` */
};

struct us_pipeline;

/* Owns `source` from here on, even when it fails. */
struct us_pipeline *us_pipeline_create(struct us_source *source,
                                       const struct us_pipeline_options *options,
                                       struct us_error *error);
void us_pipeline_destroy(struct us_pipeline *pipeline);

/* The next record of any type, US_RECORD_IDLE included. Filters drop samples only. */
enum us_next us_pipeline_step(struct us_pipeline *pipeline, struct us_step *step,
                              struct us_error *error);
/* The next sample. */
enum us_next us_pipeline_next(struct us_pipeline *pipeline, const struct us_sample **sample,
                              struct us_error *error);

/* Has the workers intern each stack, and steps give summaries in place of samples. Stitching needs
 * the frames in order, so with it steps give samples all the same. Call it before the first step,
 * and us_pipeline_stop() before the interner goes. */
void us_pipeline_summarize(struct us_pipeline *pipeline, struct us_stack_interner interner);

struct us_sample_watcher {
    bool (*see)(void *context, const struct us_sample *sample); /* false when memory runs out */
    void *context;
};

/* Shows `watcher` each whole sample on the calling thread, whatever the steps give. Call it before
 * the first step. */
void us_pipeline_watch(struct us_pipeline *pipeline, struct us_sample_watcher watcher);
/* Lets wakers pass a filter that names only the event of their waits. */
void us_pipeline_keep_wakers(struct us_pipeline *pipeline);
/* Ends the workers. No step may follow. */
void us_pipeline_stop(struct us_pipeline *pipeline);

/* While set, the samples that are read from the source come out raw. */
void us_pipeline_skip_unwinding(struct us_pipeline *pipeline, bool skip);

struct us_deferral {
    bool (*wants)(void *context, uint32_t pid);
    void *context;
};

/* Has the samples of some processes come out deferred. It is asked as they are read, which is ahead
 * of the steps. */
void us_pipeline_defer(struct us_pipeline *pipeline, struct us_deferral deferral);

const struct us_recording *us_pipeline_recording(const struct us_pipeline *pipeline);
const struct us_pipeline_options *us_pipeline_options(const struct us_pipeline *pipeline);
struct us_store *us_pipeline_store(const struct us_pipeline *pipeline);
/* Has those of every sample that was handed out. */
struct us_functions *us_pipeline_functions(const struct us_pipeline *pipeline);
/* The architecture whose register layout the samples have; null when unknown. */
const struct us_arch *us_pipeline_kernel_arch(const struct us_pipeline *pipeline);

/* Of the samples handed out so far. */
struct us_totals {
    uint64_t samples, broken;
    uint64_t filtered; /* left out so far */
    uint64_t ends[US_END_COUNT];
};

const struct us_totals *us_pipeline_totals(const struct us_pipeline *pipeline);

#endif
