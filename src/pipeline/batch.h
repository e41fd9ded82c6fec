/* A run of records that one thread unwinds in one go. */
#ifndef US_PIPELINE_BATCH_H
#define US_PIPELINE_BATCH_H

#include "pipeline/sample.h"
#include "process/machine.h"

enum us_treatment { US_UNWOUND, US_LEFT_RAW, US_DEFERRED };

struct us_item {
    struct us_record record;
    uint32_t view; /* of a sample: an index into the batch's views */
    uint8_t treatment;
    bool holds_chunk; /* for itself and the items after it that have the same */
};

struct us_batch_view {
    struct us_task_view view;
    uint32_t pid, tid;
};

/* Start it zeroed. */
struct us_batch {
    US_VEC(struct us_item) items;
    US_VEC(struct us_batch_view) views; /* all held */
    size_t first_current_view;          /* those before it may be out of date */
    const struct us_chunk *last_chunk;
    size_t bytes;
    /* The result for each item is a summary if there is an interner, a whole sample if those are
     * kept, or both. Either has a null event unless the item is a sample that could be parsed. */
    const struct us_stack_interner *interner;
    bool keeps_samples;
    US_VEC(struct us_sample_summary) summaries;
    US_VEC(struct us_sample) samples;
    US_VEC(struct us_frame) frames;
    bool out_of_memory;
};

bool us_batch_is_full(const struct us_batch *batch);
/* Finds or adds the view of a sample's thread. US_NONE when memory runs out. */
uint32_t us_batch_view(struct us_batch *batch, struct us_machine *machine,
                       const struct us_record *sample);
/* `view` is US_NONE unless the record is a sample. False when memory runs out. */
bool us_batch_add(struct us_batch *batch, const struct us_record *record, uint32_t view,
                  enum us_treatment treatment);
/* Lets go of what the items borrow, and keeps the room. */
void us_batch_clear(struct us_batch *batch);
void us_batch_free(struct us_batch *batch);

#endif
