#include "pipeline/batch.h"

#include "pipeline/recover.h"

enum {
    CACHE_LINE = 64,
    FIELD_BYTES = 384,
    INNER_FRAME_BYTES = 768,
    PARSE_AHEAD = 6,
    RECALL_AHEAD = 4
};

void us_batch_add(struct us_batch *batch, const struct us_record *record,
                  const struct us_task_view *view, bool raw)
{
    struct us_item *item = &batch->items[batch->count++];
    item->record = *record;
    item->malformed = false;
    item->holds_chunk = record->chunk && record->chunk != batch->last_chunk;
    if (item->holds_chunk) {
        us_chunk_retain(record->chunk);
        batch->last_chunk = record->chunk;
    }
    const struct us_task_view *held = batch->last_view;
    item->holds_view = view && (!held || held->user != view->user || held->kernel != view->kernel);
    if (view) {
        item->view = *view;
        item->sample.raw = raw;
    }
    if (item->holds_view) {
        us_view_hold(view);
        batch->last_view = &item->view;
    }
}

/* With a dump, the fields lie at both ends of the record, and far from those of the next. */
static void prefetch_fields(struct us_bytes record)
{
    for (size_t at = 0; at < record.size && at < FIELD_BYTES; at += CACHE_LINE)
        __builtin_prefetch(record.data + at);
    if (record.size > FIELD_BYTES)
        __builtin_prefetch(record.data + record.size - 2 * sizeof(uint64_t));
}

static void parse_samples(struct us_batch *batch, const struct us_chain_cache *cache)
{
    for (size_t i = 0; i < batch->count; i++) {
        struct us_item *item = &batch->items[i];
        if (i + PARSE_AHEAD < batch->count)
            prefetch_fields(item[PARSE_AHEAD].record.bytes);
        if (!us_item_is_sample(item))
            continue;
        item->malformed = !us_parse_sample(&item->record, &item->sample.fields);
        item->sample.event = item->record.event;
        if (!item->malformed)
            us_chain_cache_prepare(cache, &item->view, item->record.misc, &item->sample,
                                   &item->query);
    }
}

/* Walking a cold dump waits for memory at every frame. Where the frames of the last sample lay is a
 * good guess of where those of the next do, since a thread's outer frames stay put. */
static void prefetch_stack(const struct us_sample *next, const struct us_sample *last,
                           const struct us_frame *last_frames)
{
    struct us_bytes dump = next->fields.stack;
    for (size_t at = 0; at < dump.size && at < INNER_FRAME_BYTES; at += CACHE_LINE)
        __builtin_prefetch(dump.data + at);
    if (!last || !last->stack_pointer)
        return;
    size_t sp = 0;
    struct us_words last_regs = last->fields.user_regs.values;
    while (sp < last_regs.count && us_word(last_regs, sp) != last->stack_pointer)
        sp++;
    uint64_t shift = last->stack_pointer - us_word(next->fields.user_regs.values, sp);
    for (uint32_t i = last->kernel_count; i < last->frame_count; i++) {
        uint64_t at = last_frames[i].stack_offset + shift - sizeof(uint64_t);
        if (at < dump.size)
            __builtin_prefetch(dump.data + at);
    }
}

static bool unwind_item(struct us_batch *batch, struct us_item *item, struct us_unwinder *unwinder,
                        struct us_chain_cache *cache)
{
    struct us_sample *sample = &item->sample;
    item->first_frame = batch->frames.count;
    sample->stack_id = 0;
    sample->comm = item->view.comm;
    if (sample->raw) {
        *sample = (struct us_sample){.fields = sample->fields,
                                     .event = sample->event,
                                     .comm = sample->comm,
                                     .end = US_END_NO_STACK,
                                     .raw = true};
        return true;
    }
    if (!us_vec_reserve(&batch->frames, batch->frames.count + us_frames_needed(sample)))
        return false;
    struct us_frame *frames = batch->frames.items + batch->frames.count;
    if (!us_chain_cache_recall(cache, &item->query, sample, frames)) {
        us_recover_stack(unwinder, &item->view, item->record.misc, sample, frames);
        us_chain_cache_keep(cache, &item->query, sample, frames);
    }
    batch->frames.count += sample->frame_count;
    return true;
}

void us_batch_unwind(struct us_batch *batch, struct us_unwinder *unwinder,
                     struct us_chain_cache *cache)
{
    parse_samples(batch, cache);
    const struct us_item *last = NULL;
    for (size_t i = 0; i < batch->count && !batch->out_of_memory; i++) {
        struct us_item *item = &batch->items[i];
        if (!us_item_is_sample(item))
            continue;
        if (i + RECALL_AHEAD < batch->count && us_item_is_sample(item + RECALL_AHEAD))
            us_chain_cache_prefetch(cache, &item[RECALL_AHEAD].query);
        if (i + 1 < batch->count && us_item_is_sample(item + 1) && item[1].sample.fields.stack.size)
            prefetch_stack(&item[1].sample, last ? &last->sample : NULL,
                           last ? batch->frames.items + last->first_frame : NULL);
        batch->out_of_memory = !unwind_item(batch, item, unwinder, cache);
        last = item->sample.raw ? NULL : item;
    }
    /* The frames have stopped moving. */
    for (size_t i = 0; i < batch->count && !batch->out_of_memory; i++) {
        struct us_item *item = &batch->items[i];
        if (us_item_is_sample(item))
            item->sample.frames =
                item->sample.frame_count ? batch->frames.items + item->first_frame : NULL;
    }
}

void us_batch_clear(struct us_batch *batch)
{
    for (size_t i = 0; i < batch->count; i++) {
        if (batch->items[i].holds_chunk)
            us_chunk_release(batch->items[i].record.chunk);
        if (batch->items[i].holds_view)
            us_view_release(&batch->items[i].view);
    }
    batch->count = batch->frames.count = 0;
    batch->last_chunk = NULL;
    batch->last_view = NULL;
}
