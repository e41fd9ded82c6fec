/* A sample once its stack is recovered. */
#ifndef US_PIPELINE_SAMPLE_H
#define US_PIPELINE_SAMPLE_H

#include "process/mapping.h"
#include "runtime/stored.h"
#include "source/records.h"
#include "source/waiting.h"

struct us_sample {
    struct us_sample_fields fields;
    const struct us_event *event;
    const char *comm; /* null when unknown; unless live, equal names share one address for good */
    /* Samples of one process that have the same version saw the same mappings. */
    uint64_t space_version;
    /* Physical frames, innermost first: `kernel_count` of the kernel's, then the user's. */
    const struct us_frame *frames;
    enum us_wait wait; /* as recorded */
    bool deferred;     /* raw, since the caller has asked to unwind it */
    bool raw;          /* unwinding was skipped, so there are no frames */

    /* From here on: what us_recover_stack() fills in, which the chain cache keeps as one piece. */
    const struct us_arch *arch; /* the task's; null when unknown */
    uint64_t stack_pointer;     /* where the dump starts; zero unless it was unwound */
    uint32_t frame_count, kernel_count;
    enum us_end end;
    uint32_t dump_needed; /* with US_END_STACK_TRUNCATED: bytes that would reach the next frame */
    bool caller_missing;
};

/* What a language runtime was running in the sample, or why that is unknown. False for neither. */
static inline bool us_sample_interpreted(const struct us_sample *sample,
                                         struct us_stored_frames *frames)
{
    return sample->fields.trailer.runtime.size &&
           us_parse_stored_frames(sample->fields.trailer.runtime, sample->event->big_endian,
                                  sample->frame_count - sample->kernel_count, frames);
}

/* As much of a sample as adding it up takes. */
struct us_sample_summary {
    uint64_t time, period;
    const struct us_event *event;
    const char *comm;
    uint32_t pid, tid;
    uint32_t stack; /* from a us_stack_interner */
    enum us_end end;
    enum us_wait wait;
};

static inline struct us_sample_summary us_summarize(const struct us_sample *sample, uint32_t stack)
{
    return (struct us_sample_summary){.time = sample->fields.time,
                                      .period = sample->fields.period,
                                      .event = sample->event,
                                      .comm = sample->comm,
                                      .pid = sample->fields.pid,
                                      .tid = sample->fields.tid,
                                      .stack = stack,
                                      .end = sample->end,
                                      .wait = sample->wait};
}

/* Gives equal stacks one number. It runs on the worker that recovered the stack, while the frames
 * are still in that CPU's cache. */
struct us_stack_interner {
    /* `worker` counts from zero, the calling thread. False when memory runs out. */
    bool (*intern)(void *context, unsigned worker, const struct us_sample *sample, uint32_t *stack);
    void *context;
};

#endif
