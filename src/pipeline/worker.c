/* A recording is far larger than any cache, so every sample starts out in main memory. Each passes
 * through four stages, a few samples apart, of which the first three only start loads. */
#include "pipeline/worker.h"

#include "pipeline/recover.h"
#include "source/format.h"
#include "sys/read_mostly.h"

enum {
    FETCH_AHEAD = 8,
    PARSE_AHEAD = 4,
    STACK_AHEAD = 2,
    IN_FLIGHT = 8, /* more than PARSE_AHEAD */
    FIELD_BYTES = 448,
    INNER_FRAME_BYTES = 512,
    SHAPES = 16,
    LINES_IN_A_SHAPE = 96,
    SAMPLES_FOR_A_SHAPE = 4,
};

/* Where a thread's last stack had its return addresses. Its outer frames mostly stay put. */
struct stack_shape {
    uint32_t tid, count, age;
    uint32_t sp_index;                /* among the recorded registers */
    uint32_t lines[LINES_IN_A_SHAPE]; /* the low half of their addresses */
};

struct us_worker {
    unsigned number;
    struct us_unwinder *unwinder;
    uint32_t collections; /* of the machine, when the unwinder was made */
    struct us_chain_cache cache;
    struct us_chain_query queries[IN_FLIGHT];
    struct us_sample summarized[IN_FLIGHT];
    US_VEC(struct us_frame) frames; /* of the sample at hand */
    struct stack_shape shapes[SHAPES];
};

struct us_worker *us_worker_create(unsigned number, struct us_shared_chains *chains)
{
    struct us_worker *worker = calloc(1, sizeof *worker);
    if (worker && (worker->unwinder = us_unwinder_create())) {
        worker->number = number;
        worker->cache.shared = chains;
        return worker;
    }
    free(worker);
    return NULL;
}

void us_worker_destroy(struct us_worker *worker)
{
    if (!worker)
        return;
    us_unwinder_destroy(worker->unwinder);
    us_chain_cache_free(&worker->cache);
    us_vec_free(&worker->frames);
    free(worker);
}

static struct us_sample *sample_at(struct us_worker *worker, struct us_batch *batch, size_t index)
{
    return batch->keeps_samples ? &batch->samples.items[index]
                                : &worker->summarized[index % IN_FLIGHT];
}

/* With a dump, the fields lie at both ends of the record, and far from those of the next. */
static void prefetch_fields(struct us_bytes record)
{
    for (size_t at = 0; at < record.size && at < FIELD_BYTES; at += US_CACHE_LINE)
        __builtin_prefetch(record.data + at);
    if (record.size > FIELD_BYTES)
        __builtin_prefetch(record.data + record.size - 2 * sizeof(uint64_t));
}

static void parse(struct us_worker *worker, struct us_batch *batch, size_t index)
{
    const struct us_item *item = &batch->items.items[index];
    struct us_sample *sample = sample_at(worker, batch, index);
    sample->event = NULL;
    if (item->view == US_NONE || !us_parse_sample(&item->record, &sample->fields))
        return;
    const struct us_task_view *view = &batch->views.items[item->view].view;
    sample->event = item->record.event;
    sample->comm = view->comm;
    sample->space_version = view->space_version;
    sample->wait = us_wait_of_sample(&item->record);
    sample->raw = item->treatment != US_UNWOUND;
    sample->deferred = item->treatment == US_DEFERRED;
    us_chain_cache_prepare(&worker->cache, &item->record, sample,
                           &worker->queries[index % IN_FLIGHT]);
}

static void remember_shape(struct us_worker *worker, const struct us_sample *sample)
{
    struct stack_shape *shape = &worker->shapes[sample->fields.tid % SHAPES];
    if (shape->tid == sample->fields.tid && ++shape->age % SAMPLES_FOR_A_SHAPE)
        return;
    struct us_words regs = sample->fields.user_regs.values;
    if (us_word(regs, shape->sp_index) != sample->stack_pointer)
        for (shape->sp_index = 0; shape->sp_index < regs.count; shape->sp_index++)
            if (us_word(regs, shape->sp_index) == sample->stack_pointer)
                break;
    uint32_t count = 0, last = 0;
    for (uint32_t i = sample->kernel_count; i < sample->frame_count && count < LINES_IN_A_SHAPE;
         i++) {
        uint32_t line = ((uint32_t)sample->stack_pointer + sample->frames[i].stack_offset - 4) &
                        ~(uint32_t)(US_CACHE_LINE / 2 - 1);
        shape->lines[count] = line;
        count += line != last;
        last = line;
    }
    shape->tid = sample->fields.tid;
    shape->count = count;
}

static void prefetch_stack(struct us_worker *worker, struct us_batch *batch, size_t index)
{
    const struct us_sample *sample = sample_at(worker, batch, index);
    if (!sample->event || sample->raw)
        return;
    struct us_bytes dump = sample->fields.stack;
    if (!dump.size) {
        us_chain_cache_prefetch(&worker->cache, &worker->queries[index % IN_FLIGHT]);
        return;
    }
    for (size_t at = 0; at < dump.size && at < INNER_FRAME_BYTES; at += US_CACHE_LINE)
        __builtin_prefetch(dump.data + at);
    const struct stack_shape *shape = &worker->shapes[sample->fields.tid % SHAPES];
    if (shape->tid != sample->fields.tid)
        return;
    uint32_t sp = (uint32_t)us_word(sample->fields.user_regs.values, shape->sp_index);
    for (uint32_t i = 0; i < shape->count; i++) {
        uint32_t at = shape->lines[i] - sp;
        if (at >= INNER_FRAME_BYTES && at < dump.size)
            __builtin_prefetch(dump.data + at);
    }
}

static void leave_raw(struct us_sample *sample)
{
    *sample = (struct us_sample){.fields = sample->fields,
                                 .event = sample->event,
                                 .comm = sample->comm,
                                 .space_version = sample->space_version,
                                 .wait = sample->wait,
                                 .deferred = sample->deferred,
                                 .end = US_END_NO_STACK,
                                 .raw = true};
}

/* The unwinder knows binaries by address, which those that were freed have passed on. */
static bool renew_unwinder(struct us_worker *worker, const struct us_task_view *view)
{
    if ((int32_t)(view->collections - worker->collections) <= 0)
        return true;
    struct us_unwinder *fresh = us_unwinder_create();
    if (!fresh)
        return false;
    us_unwinder_destroy(worker->unwinder);
    worker->unwinder = fresh;
    worker->collections = view->collections;
    return true;
}

/* Leaves the frames in the worker, unless the stack's number was known. */
static bool recover(struct us_worker *worker, struct us_batch *batch, size_t index, uint32_t *stack)
{
    const struct us_item *item = &batch->items.items[index];
    const struct us_chain_query *query = &worker->queries[index % IN_FLIGHT];
    const struct us_stack_interner *interner = batch->interner;
    struct us_sample *sample = sample_at(worker, batch, index);
    if (!us_vec_reserve(&worker->frames, us_frames_needed(sample)))
        return false;
    struct us_frame *frames = worker->frames.items;
    sample->frames = frames;
    enum us_recalled recalled = us_chain_cache_recall(&worker->cache, query, sample, frames, stack);
    if (recalled == US_RECALLED_NUMBER)
        return true;
    if (recalled == US_RECALLED_NOTHING) {
        struct us_task_view *view = &batch->views.items[item->view].view;
        if (!renew_unwinder(worker, view))
            return false;
        us_recover_stack(worker->unwinder, view, item->record.misc, sample, frames);
        if (sample->stack_pointer)
            remember_shape(worker, sample);
    }
    if (interner && !interner->intern(interner->context, worker->number, sample, stack))
        return false;
    if (recalled == US_RECALLED_NOTHING)
        us_chain_cache_keep(&worker->cache, query, sample, batch->keeps_samples ? NULL : stack);
    return true;
}

static bool finish(struct us_worker *worker, struct us_batch *batch, size_t index)
{
    struct us_sample *sample = sample_at(worker, batch, index);
    uint32_t stack = US_NONE;
    if (!sample->event) {
        if (batch->interner)
            batch->summaries.items[index].event = NULL;
        return true;
    }
    if (sample->raw)
        leave_raw(sample);
    else if (!recover(worker, batch, index, &stack))
        return false;
    if (batch->interner)
        batch->summaries.items[index] = us_summarize(sample, stack);
    if (batch->keeps_samples && sample->frame_count) {
        if (!us_vec_reserve(&batch->frames, batch->frames.count + sample->frame_count))
            return false;
        memcpy(batch->frames.items + batch->frames.count, sample->frames,
               sample->frame_count * sizeof *sample->frames);
        batch->frames.count += sample->frame_count;
    }
    return true;
}

/* Once the batch's frames have stopped moving. */
static void point_at_frames(struct us_batch *batch)
{
    size_t first = 0;
    for (size_t i = 0; i < batch->items.count; i++) {
        struct us_sample *sample = &batch->samples.items[i];
        if (!sample->event)
            continue;
        sample->frames = sample->frame_count ? batch->frames.items + first : NULL;
        first += sample->frame_count;
    }
}

void us_worker_run(struct us_worker *worker, struct us_batch *batch)
{
    size_t count = batch->items.count;
    bool has_memory = (!batch->interner || us_vec_reserve(&batch->summaries, count)) &&
                      (!batch->keeps_samples || us_vec_reserve(&batch->samples, count));
    /* An index below zero wraps, and so fails its test. */
    for (size_t i = 0; has_memory && i < count + FETCH_AHEAD; i++) {
        size_t finishing = i - FETCH_AHEAD;
        if (i < count)
            prefetch_fields(batch->items.items[i].record.bytes);
        if (finishing + PARSE_AHEAD < count)
            parse(worker, batch, finishing + PARSE_AHEAD);
        if (finishing + STACK_AHEAD < count)
            prefetch_stack(worker, batch, finishing + STACK_AHEAD);
        if (finishing < count)
            has_memory = finish(worker, batch, finishing);
    }
    if (!has_memory)
        batch->out_of_memory = true;
    else if (batch->keeps_samples)
        point_at_frames(batch);
}
