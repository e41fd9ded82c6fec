#include "profile/batch.h"

#include "perfdata/format.h"
#include "profile/recover.h"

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

static bool unwind_item(struct us_batch *batch, struct us_item *item, struct us_unwinder *unwinder)
{
    struct us_sample *sample = &item->sample;
    item->first_frame = batch->frames.count;
    if (!us_parse_sample(&item->record, &sample->fields)) {
        item->malformed = true;
        return true;
    }
    sample->event = item->record.event;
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
    us_recover_stack(unwinder, &item->view, item->record.misc, sample,
                     batch->frames.items + batch->frames.count);
    batch->frames.count += sample->frame_count;
    return true;
}

void us_batch_unwind(struct us_batch *batch, struct us_unwinder *unwinder)
{
    for (size_t i = 0; i < batch->count && !batch->out_of_memory; i++)
        if (batch->items[i].record.type == PERF_RECORD_SAMPLE)
            batch->out_of_memory = !unwind_item(batch, &batch->items[i], unwinder);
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
