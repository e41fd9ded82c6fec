#include "pipeline/batch.h"

/* Enough work to be worth handing to another thread, and little enough to stay in its cache. */
enum { MOST_SAMPLES = 128, MOST_SUMMARIES = 1024, MOST_SUMMARIZED_BYTES = 512 << 10 };

/* The BPF collector's stacks may each be half of this. */
enum { MOST_BYTES = 8 << 20 };

/* Each may hold its own version of a tree of mappings, which then cannot change in place. */
enum { MOST_VIEWS = 64 };

/* The samples of a few CPUs take turns. */
enum { VIEWS_SEARCHED = 8 };

bool us_batch_is_full(const struct us_batch *batch)
{
    if (batch->views.count >= MOST_VIEWS)
        return true;
    if (batch->keeps_samples)
        return batch->items.count >= MOST_SAMPLES || batch->bytes >= MOST_BYTES;
    return batch->items.count >= MOST_SUMMARIES || batch->bytes >= MOST_SUMMARIZED_BYTES;
}

uint32_t us_batch_view(struct us_batch *batch, struct us_machine *machine,
                       const struct us_record *sample)
{
    size_t count = batch->views.count;
    for (size_t i = count; i > batch->first_current_view && count - i < VIEWS_SEARCHED; i--)
        if (batch->views.items[i - 1].tid == sample->tid &&
            batch->views.items[i - 1].pid == sample->pid)
            return (uint32_t)i - 1;
    struct us_batch_view added = {.pid = sample->pid, .tid = sample->tid};
    if (!us_machine_view(machine, sample, &added.view) || !us_vec_push(&batch->views, added))
        return US_NONE;
    us_view_hold(&added.view);
    return (uint32_t)count;
}

bool us_batch_add(struct us_batch *batch, const struct us_record *record, uint32_t view,
                  enum us_treatment treatment)
{
    bool holds_chunk = record->chunk && record->chunk != batch->last_chunk;
    if (!us_vec_push(&batch->items,
                     (struct us_item){*record, view, (uint8_t)treatment, holds_chunk}))
        return false;
    batch->bytes += record->bytes.size;
    if (holds_chunk) {
        us_chunk_retain(record->chunk);
        batch->last_chunk = record->chunk;
    }
    if (view == US_NONE)
        batch->first_current_view = batch->views.count;
    return true;
}

void us_batch_clear(struct us_batch *batch)
{
    for (size_t i = 0; i < batch->items.count; i++)
        if (batch->items.items[i].holds_chunk)
            us_chunk_release(batch->items.items[i].record.chunk);
    for (size_t i = 0; i < batch->views.count; i++)
        us_view_release(&batch->views.items[i].view);
    batch->items.count = batch->views.count = batch->frames.count = 0;
    batch->first_current_view = batch->bytes = 0;
    batch->last_chunk = NULL;
}

void us_batch_free(struct us_batch *batch)
{
    us_batch_clear(batch);
    us_vec_free(&batch->items);
    us_vec_free(&batch->views);
    us_vec_free(&batch->summaries);
    us_vec_free(&batch->samples);
    us_vec_free(&batch->frames);
}
