/* The pipeline: records in, samples with their stacks out, in order. One thread calls these
 * functions; workers unwind behind them. */
#ifndef US_PIPELINE_PIPELINE_H
#define US_PIPELINE_PIPELINE_H

#include "process/mapping.h"
#include "source/records.h"

/* Comma-separated lists as on the command line; null keeps everything. */
struct us_filter_options {
    const char *pids, *tids, *comms, *events;
    const char *time; /* "START,STOP" in seconds; either may be left out */
};

/* Strings are borrowed for the life of the profile. Zero is the default for every field. */
struct us_pipeline_options {
    struct us_store_options store; /* its warnings serve the whole profile */
    struct us_filter_options filter;
    unsigned jobs; /* threads, the caller's included; zero is one for each CPU, up to 8 */
    bool no_inline, no_demangle, stitch;
    /* Called now and then on the calling thread; `total` is zero when unknown. */
    void (*progress)(void *context, uint64_t bytes, uint64_t total);
    void *progress_context;
    /* Called last when the profile is destroyed, for whatever the strings above borrow from. */
    void (*cleanup)(void *context);
    void *cleanup_context;
};

struct us_sample {
    struct us_sample_fields fields;
    const struct us_event *event;
    const char *comm;           /* null when unknown; equal names share one address for good */
    const struct us_arch *arch; /* the task's; null when unknown */
    /* Physical frames, innermost first: `kernel_count` of the kernel's, then the user's. */
    const struct us_frame *frames;
    uint32_t frame_count, kernel_count;
    enum us_end end;
    uint32_t dump_needed; /* with US_END_STACK_TRUNCATED: bytes that would reach the next frame */
    bool caller_missing;
    /* Unless it is zero, samples with one id have the same thread, event, frames, names and end.
     * Which samples share one is a matter of chance. */
    uint32_t stack_id;
    bool raw;               /* unwinding was skipped, so there are no frames */
    uint64_t stack_pointer; /* where the dump starts; zero unless it was unwound */
};

/* Valid until the next step. */
struct us_step {
    const struct us_record *record;
    const struct us_sample *sample; /* null unless the record is a sample */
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

/* A sample that is `distance` records away, for prefetching; null if none is at hand. It may yet be
 * stitched. */
const struct us_sample *us_pipeline_ahead(const struct us_pipeline *pipeline, size_t distance);

/* While set, the samples that are read from the source come out raw. */
void us_pipeline_skip_unwinding(struct us_pipeline *pipeline, bool skip);

const struct us_recording *us_pipeline_recording(const struct us_pipeline *pipeline);
const struct us_pipeline_options *us_pipeline_options(const struct us_pipeline *pipeline);
struct us_store *us_pipeline_store(struct us_pipeline *pipeline);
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
