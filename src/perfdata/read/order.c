#include "perfdata/read/order.h"

#include "perfdata/seekable.h"
#include "source/bounds.h"
#include "source/layout.h"
#include "source/records.h"

#include <inttypes.h>
#include <unistd.h>

enum {
    RUN_SIZE = 256 << 10, /* a run ends past this, so that reading one again takes little memory */
    MEMORY_BUDGET = 64 << 20,
    RESIDENT_BUDGET = 12 << 20, /* past this, what is mapped waits for its turn in the page cache */
    SMALLEST_DISCARD = 16 << 10,
};

/* A chunk that runs borrow from. It counts against the budget whole, however little they use. */
struct hold {
    struct us_chunk *chunk;
    size_t users;
    bool reloaded;
};

struct run {
    struct us_record head; /* the next record to leave; only its offset while `hold` is null */
    size_t size;           /* from the head on */
    struct hold *hold;
    const struct us_seekable *file; /* where the bytes are while `hold` is null */
    uint64_t file_offset;
    bool shares_offset; /* its records came out of one compressed record */
};

struct entry {
    uint64_t time, sequence;
    struct run *run;
};

/* The run that is still growing. */
struct open_run {
    struct entry entry;
    uint64_t last_time;
    bool bounded;
    bool takes_next_time; /* its records so far are of an event that stamps only samples */
};

struct us_order {
    const struct us_recording *recording;
    US_VEC(struct entry) heap;
    struct open_run open;
    struct hold *newest_hold;
    struct hold *spent; /* keeps the last popped record valid */
    uint64_t sequence, bytes, held, reloaded;
    uint64_t newest, newest_of_last_round, released;
    struct us_seekable spill;
};

struct us_order *us_order_create(const struct us_recording *recording)
{
    struct us_order *order = calloc(1, sizeof *order);
    if (order) {
        order->recording = recording;
        order->spill.fd = -1;
    }
    return order;
}

static struct hold *create_hold(struct us_order *order, struct us_chunk *chunk, bool reloaded)
{
    struct hold *hold = malloc(sizeof *hold);
    if (!hold)
        return NULL;
    *hold = (struct hold){chunk, 1, reloaded};
    us_chunk_retain(chunk);
    *(reloaded ? &order->reloaded : &order->held) += chunk->size;
    return hold;
}

static void drop_hold(struct us_order *order, struct hold *hold)
{
    if (!hold || --hold->users)
        return;
    if (order->newest_hold == hold)
        order->newest_hold = NULL;
    *(hold->reloaded ? &order->reloaded : &order->held) -= hold->chunk->size;
    us_chunk_release(hold->chunk);
    free(hold);
}

static void free_run(struct us_order *order, struct run *run)
{
    if (run)
        drop_hold(order, run->hold);
    free(run);
}

void us_order_destroy(struct us_order *order)
{
    if (!order)
        return;
    for (size_t i = 0; i < order->heap.count; i++)
        free_run(order, order->heap.items[i].run);
    free_run(order, order->open.entry.run);
    drop_hold(order, order->spent);
    us_vec_free(&order->heap);
    if (order->spill.fd >= 0)
        close(order->spill.fd);
    free(order);
}

static inline bool earlier(const struct entry *left, const struct entry *right)
{
    return left->time != right->time ? left->time < right->time : left->sequence < right->sequence;
}

static void sift_up(struct entry *heap, size_t index, struct entry entry)
{
    for (; index && earlier(&entry, &heap[(index - 1) / 2]); index = (index - 1) / 2)
        heap[index] = heap[(index - 1) / 2];
    heap[index] = entry;
}

static inline void sift_down(struct entry *heap, size_t count, struct entry entry)
{
    size_t index = 0;
    for (size_t child = 1; child < count; child = 2 * index + 1) {
        child += child + 1 < count && earlier(&heap[child + 1], &heap[child]);
        if (!earlier(&heap[child], &entry))
            break;
        heap[index] = heap[child];
        index = child;
    }
    heap[index] = entry;
}

static bool evict(struct us_order *order, struct run *run, struct us_error *error)
{
    if (!run->file) {
        if (order->spill.fd < 0 &&
            !us_seekable_create_temporary(&order->spill, order->recording->name, error))
            return false;
        run->file_offset = order->spill.size;
        if (!us_seekable_append(&order->spill, (struct us_bytes){run->head.bytes.data, run->size},
                                error))
            return false;
        run->file = &order->spill;
    }
    drop_hold(order, run->hold);
    run->hold = NULL;
    return true;
}

static bool close_run(struct us_order *order, struct us_error *error)
{
    struct entry entry = order->open.entry;
    if (!entry.run)
        return true;
    order->open.entry.run = NULL;
    sift_up(order->heap.items, order->heap.count++, entry);
    return !order->open.bounded || order->held <= MEMORY_BUDGET || evict(order, entry.run, error);
}

static bool lacks_stamp(const struct us_record *record)
{
    return record->type != PERF_RECORD_SAMPLE && record->event &&
           !(record->event->attr.flags & US_ATTR_SAMPLE_ID_ALL);
}

static bool start_run(struct us_order *order, const struct us_record *record,
                      const struct us_seekable *file, bool bounded, struct us_error *error)
{
    if (!close_run(order, error))
        return false;
    if (order->heap.count == US_MAX_RUNS)
        return us_fail(error, US_ERROR_LIMIT,
                       "%s: time steps back more often than the limit of %d times in one round",
                       order->recording->name, US_MAX_RUNS);
    struct run *run =
        us_vec_reserve(&order->heap, order->heap.count + 1) ? malloc(sizeof *run) : NULL;
    if (!run)
        return us_fail_memory(error);
    const struct us_chunk *last = order->newest_hold ? order->newest_hold->chunk : NULL;
    if (last && last != record->chunk && last->page_out && order->held > RESIDENT_BUDGET)
        last->page_out(last);
    if (last && last == record->chunk)
        order->newest_hold->users++;
    else
        order->newest_hold = create_hold(order, record->chunk, false);
    if (!order->newest_hold) {
        free(run);
        return us_fail_memory(error);
    }
    *run =
        (struct run){*record, record->bytes.size, order->newest_hold, file, record->offset, false};
    order->open = (struct open_run){
        {record->time, order->sequence++, run}, record->time, bounded, lacks_stamp(record)};
    return true;
}

static inline bool extend_run(struct open_run *open, const struct us_record *record)
{
    struct run *run = open->entry.run;
    if (!run || record->chunk != run->head.chunk || record->time < open->last_time ||
        record->bytes.data != run->head.bytes.data + run->size || run->size >= RUN_SIZE)
        return false;
    if (run->size == run->head.bytes.size)
        run->shares_offset = record->offset == run->head.offset;
    if (record->offset != run->head.offset + (run->shares_offset ? 0 : run->size))
        return false;
    if (open->takes_next_time && record->time) {
        /* Before Linux 2.6.38 only its place among the samples dates a mapping. */
        open->entry.time = record->time;
        open->takes_next_time = false;
    }
    run->size += record->bytes.size;
    open->last_time = record->time;
    return true;
}

static inline bool push(struct us_order *order, const struct us_record *record,
                        const struct us_seekable *file, bool bounded, struct us_error *error)
{
    if (!extend_run(&order->open, record) && !start_run(order, record, file, bounded, error))
        return false;
    order->bytes += record->bytes.size;
    if (record->time > order->newest)
        order->newest = record->time;
    return true;
}

bool us_order_push(struct us_order *order, const struct us_record *record, struct us_error *error)
{
    return push(order, record, NULL, false, error);
}

bool us_order_push_bounded(struct us_order *order, const struct us_record *record,
                           const struct us_seekable *file, struct us_error *error)
{
    return push(order, record, file, true, error);
}

void us_order_end_round(struct us_order *order)
{
    order->released = order->newest_of_last_round;
    order->newest_of_last_round = order->newest;
}

void us_order_flush(struct us_order *order)
{
    order->released = order->newest;
}

uint64_t us_order_bytes(const struct us_order *order)
{
    return order->bytes;
}

/* The bytes made sense when they were pushed, so only a change to the file can fail this. */
static inline bool decode_head(struct us_order *order, struct run *run, const uint8_t *at,
                               struct us_error *error)
{
    const struct us_recording *recording = order->recording;
    struct us_cursor cursor =
        us_cursor_over((struct us_bytes){at, run->size}, recording->big_endian);
    us_cursor_skip(&cursor, US_RECORD_HEADER_SIZE - 2);
    size_t size = us_read_u16(&cursor);
    if (size <= run->size && us_record_decode(recording, (struct us_bytes){at, size}, &run->head) &&
        (run->head.event || run->head.type >= US_RECORD_ATTR))
        return true;
    return us_fail(error, US_ERROR_FORMAT,
                   "%s changed at offset %" PRIu64 " while it was being read", recording->name,
                   run->head.offset);
}

static bool reload(struct us_order *order, struct run *run, struct us_error *error)
{
    if (order->reloaded > US_MAX_MERGING)
        return us_fail(error, US_ERROR_LIMIT,
                       "%s: sorting its records by time needs more than the limit of %d MiB",
                       order->recording->name, US_MAX_MERGING >> 20);
    struct us_span span;
    if (!us_seekable_load(run->file, run->file_offset, run->size, &span, error))
        return false;
    if (run->file == &order->spill && run->size >= SMALLEST_DISCARD)
        us_seekable_discard(run->file, run->file_offset, run->size);
    run->hold = create_hold(order, span.chunk, true);
    run->head.chunk = span.chunk;
    us_chunk_release(span.chunk);
    return run->hold ? decode_head(order, run, span.bytes.data, error) : us_fail_memory(error);
}

/* Moves the earliest run past its head. */
static inline bool advance(struct us_order *order, struct us_error *error)
{
    struct entry top = order->heap.items[0];
    struct run *run = top.run;
    struct us_bytes gone = run->head.bytes;
    order->bytes -= gone.size;
    run->size -= gone.size;
    if (run->size) {
        run->head.offset += run->shares_offset ? 0 : gone.size;
        if (!decode_head(order, run, gone.data + gone.size, error))
            return false;
        /* The end of the head, where the size of its dump is, and the header after it. */
        __builtin_prefetch(run->head.bytes.data + run->head.bytes.size);
        if (run->head.time > top.time)
            top.time = run->head.time;
    } else {
        drop_hold(order, order->spent);
        order->spent = run->hold;
        free(run);
        top = order->heap.items[--order->heap.count];
    }
    sift_down(order->heap.items, order->heap.count, top);
    return true;
}

enum us_next us_order_pop(struct us_order *order, struct us_record *record, struct us_error *error)
{
    if (order->open.entry.run && !close_run(order, error))
        return US_NEXT_FAILED;
    if (!order->heap.count || order->heap.items[0].time > order->released)
        return US_NEXT_DONE;
    struct run *run = order->heap.items[0].run;
    if (!run->hold && !reload(order, run, error))
        return US_NEXT_FAILED;
    *record = run->head;
    return advance(order, error) ? US_NEXT_ITEM : US_NEXT_FAILED;
}
