/* A run of records that one thread unwinds in one go. */
#ifndef US_PIPELINE_BATCH_H
#define US_PIPELINE_BATCH_H

#include "pipeline/chain_cache.h"
#include "source/format.h"

enum { US_BATCH_SIZE = 128 };

struct us_item {
    struct us_record record;
    struct us_task_view view; /* this and the rest: samples only */
    struct us_sample sample;
    struct us_chain_cache_query query;
    size_t first_frame;
    bool malformed;
    bool holds_chunk, holds_view; /* for itself and the items after it that have the same */
};

static inline bool us_item_is_sample(const struct us_item *item)
{
    return item->record.type == PERF_RECORD_SAMPLE && !item->malformed;
}

struct us_batch {
    struct us_item items[US_BATCH_SIZE];
    size_t count;
    US_VEC(struct us_frame) frames;
    const struct us_chunk *last_chunk;
    const struct us_task_view *last_view;
    bool out_of_memory;
};

/* `view` is null unless the record is a sample. The batch must have room. */
void us_batch_add(struct us_batch *batch, const struct us_record *record,
                  const struct us_task_view *view, bool raw);
/* Parses and unwinds the samples. Runs on any thread. */
void us_batch_unwind(struct us_batch *batch, struct us_unwinder *unwinder,
                     struct us_chain_cache *cache);
/* Lets go of what the items borrow, and keeps the room for frames. */
void us_batch_clear(struct us_batch *batch);

#endif
