#include "source/sample.h"

#include "source/annex.h"
#include "source/layout.h"

/* Keeps the cursor in registers. */
#define INLINE static inline __attribute__((always_inline))

static inline uint64_t read_if(struct us_cursor *cursor, uint64_t wanted)
{
    return wanted ? us_read_u64(cursor) : 0;
}

INLINE void read_identity(struct us_cursor *cursor, const struct us_attr *attr,
                          struct us_sample_fields *sample)
{
    uint64_t type = attr->sample_type;
    sample->id = read_if(cursor, type & PERF_SAMPLE_IDENTIFIER);
    sample->ip = read_if(cursor, type & PERF_SAMPLE_IP);
    sample->pid = type & PERF_SAMPLE_TID ? us_read_u32(cursor) : 0;
    sample->tid = type & PERF_SAMPLE_TID ? us_read_u32(cursor) : 0;
    uint64_t time = read_if(cursor, type & PERF_SAMPLE_TIME);
    sample->time = time < US_MADE_UP_TIME ? time : 0;
    sample->address = read_if(cursor, type & PERF_SAMPLE_ADDR);
    if (type & PERF_SAMPLE_ID)
        sample->id = us_read_u64(cursor);
    sample->stream_id = read_if(cursor, type & PERF_SAMPLE_STREAM_ID);
    sample->cpu = 0;
    if (type & PERF_SAMPLE_CPU) {
        sample->cpu = us_read_u32(cursor);
        us_cursor_skip(cursor, 4);
    }
    sample->period = type & PERF_SAMPLE_PERIOD ? us_read_u64(cursor) : us_attr_fixed_period(attr);
}

static size_t time_words(uint64_t format)
{
    return us_bit_count(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING));
}

static size_t counter_words(uint64_t format)
{
    return 1 + us_bit_count(format & (PERF_FORMAT_ID | US_FORMAT_LOST));
}

INLINE struct us_words read_counters(struct us_cursor *cursor, uint64_t format)
{
    if (!(format & PERF_FORMAT_GROUP))
        return us_read_words(cursor, time_words(format) + counter_words(format));
    struct us_cursor ahead = *cursor;
    uint64_t members = us_read_u64(&ahead);
    if (members > US_RECORD_MAX)
        us_cursor_fail(cursor);
    return us_read_words(cursor, 1 + time_words(format) + members * counter_words(format));
}

bool us_sample_count(const struct us_event *event, const struct us_sample_fields *sample,
                     size_t index, struct us_count *count)
{
    uint64_t format = event->attr.read_format;
    bool group = format & PERF_FORMAT_GROUP;
    if (!sample->read.count || index >= (group ? us_word(sample->read, 0) : 1))
        return false;
    size_t value = group ? 1 + time_words(format) + index * counter_words(format) : 0;
    size_t id = value + 1 + (group ? 0 : time_words(format));
    count->value = us_word(sample->read, value);
    count->id = format & PERF_FORMAT_ID ? us_word(sample->read, id) : 0;
    return true;
}

INLINE struct us_words read_branches(struct us_cursor *cursor, uint64_t branch_type)
{
    uint64_t count = us_read_u64(cursor);
    if (count > US_RECORD_MAX)
        us_cursor_fail(cursor);
    read_if(cursor, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
    struct us_words branches = us_read_words(cursor, 3 * count);
    if (branch_type & US_BRANCH_COUNTERS)
        us_read_words(cursor, count);
    return branches;
}

/* How many vector registers follow and their size in words, then the same of predicate registers.
 * Takes and returns the cursor by value, which keeps the caller's in registers. */
static struct us_cursor skip_vectors(struct us_cursor cursor)
{
    struct us_words shape = us_read_words(&cursor, 4);
    for (size_t i = 0; shape.data && i < 4; i += 2) {
        if ((us_word(shape, i) | us_word(shape, i + 1)) > US_RECORD_MAX)
            us_cursor_fail(&cursor);
        us_read_words(&cursor, us_word(shape, i) * us_word(shape, i + 1));
    }
    return cursor;
}

/* `slack` is how many values may be missing at the end of the record. */
INLINE struct us_recorded_regs read_regs(struct us_cursor *cursor, uint64_t mask, unsigned slack)
{
    struct us_recorded_regs regs = {.present = true, .abi = us_read_u64(cursor)};
    size_t count = us_bit_count(mask);
    if (count == us_cursor_left(cursor) / 8 + slack)
        count -= slack;
    regs.with_vectors = regs.abi & US_REGS_ABI_SIMD;
    regs.abi &= ~US_REGS_ABI_SIMD;
    if (regs.abi > PERF_SAMPLE_REGS_ABI_64)
        us_cursor_fail(cursor); /* a flag that announces a payload of unknown size */
    else if (regs.abi != PERF_SAMPLE_REGS_ABI_NONE)
        regs.values = us_read_words(cursor, count);
    if (regs.with_vectors)
        *cursor = skip_vectors(*cursor);
    return regs;
}

INLINE void read_stack(struct us_cursor *cursor, struct us_sample_fields *sample)
{
    struct us_bytes room = us_read_bytes(cursor, us_read_u64(cursor));
    uint64_t valid = read_if(cursor, room.size);
    if (valid > room.size) {
        us_cursor_fail(cursor);
        return;
    }
    sample->stack = (struct us_bytes){room.data, (size_t)valid};
    sample->stack_room = (uint32_t)room.size;
}

INLINE void read_after_stack(struct us_cursor *cursor, const struct us_attr *attr, unsigned slack,
                             struct us_sample_fields *sample)
{
    uint64_t type = attr->sample_type;
    sample->weight = read_if(cursor, type & PERF_SAMPLE_WEIGHT_TYPE);
    if (type & PERF_SAMPLE_WEIGHT_STRUCT)
        sample->weight &= UINT32_MAX;
    sample->data_source = read_if(cursor, type & PERF_SAMPLE_DATA_SRC);
    read_if(cursor, type & PERF_SAMPLE_TRANSACTION);
    sample->intr_regs = type & PERF_SAMPLE_REGS_INTR
                            ? read_regs(cursor, attr->intr_regs_mask, slack)
                            : (struct us_recorded_regs){0};
    sample->physical_address = read_if(cursor, type & PERF_SAMPLE_PHYS_ADDR);
    read_if(cursor, type & PERF_SAMPLE_CGROUP);
    read_if(cursor, type & PERF_SAMPLE_DATA_PAGE_SIZE);
    read_if(cursor, type & PERF_SAMPLE_CODE_PAGE_SIZE);
    if (type & PERF_SAMPLE_AUX)
        us_cursor_skip(cursor, us_read_u64(cursor));
}

static bool describes_chain(struct us_bytes frames, struct us_words chain)
{
    size_t addresses = 0;
    for (size_t i = 0; i < chain.count; i++)
        addresses += !us_is_chain_marker(us_word(chain, i));
    bool known = true;
    for (size_t i = 0; i < frames.size; i++)
        known &= (frames.data[i] & US_TRAILER_VIA) < US_VIA_COUNT;
    return known && addresses == frames.size;
}

/* True if `rest` is a trailer. One that we cannot interpret, or whose chain another tool has
 * changed, is not marked present. */
static bool read_trailer(struct us_cursor rest, struct us_sample_fields *sample)
{
    const uint8_t *magic = us_read_bytes(&rest, 4).data;
    if (!magic || memcmp(magic, US_TRAILER_MAGIC, 4) != 0)
        return false;
    uint8_t version = us_read_u8(&rest), end = us_read_u8(&rest), flags = us_read_u8(&rest);
    uint8_t word_size = us_read_u8(&rest);
    uint32_t dump_needed = us_read_u32(&rest);
    struct us_bytes frames = us_read_bytes(&rest, us_read_u32(&rest));
    if (rest.failed || (version == US_TRAILER_VERSION && us_cursor_left(&rest) >= 8))
        return false;
    struct us_bytes runtime = {0};
    if (version >= US_TRAILER_RUNTIME_VERSION) {
        us_cursor_skip(&rest, us_align8(frames.size) - frames.size);
        runtime = us_read_bytes(&rest, us_read_u64(&rest));
    }
    if (version >= US_TRAILER_VERSION && end < US_END_COUNT &&
        describes_chain(frames, sample->chain))
        sample->trailer = (struct us_trailer){
            .present = true,
            .end = (enum us_end)end,
            .caller_missing = flags & US_TRAILER_CALLER_MISSING,
            .marks_skips = flags & US_TRAILER_MARKS_SKIPS,
            .task_word_size = word_size == 4 || word_size == 8 ? word_size : 0,
            .dump_needed = dump_needed,
            .frames = frames,
            .runtime = runtime,
        };
    return true;
}

/* True if `rest` is an annex. */
static bool read_annex(struct us_cursor rest, struct us_sample_fields *sample)
{
    if (rest.failed || rest.offset != us_size_in_header(rest.data, rest.big_endian))
        return false;
    struct us_annex annex;
    annex.runtime_size = us_read_u32(&rest);
    annex.red_zone = us_read_u32(&rest);
    annex.stack_size = us_read_u32(&rest);
    us_cursor_skip(&rest, sizeof annex.unused);
    struct us_bytes runtime = us_read_bytes(&rest, us_align8(annex.runtime_size));
    us_cursor_skip(&rest, annex.red_zone);
    struct us_bytes stack = us_read_bytes(&rest, annex.stack_size);
    if (rest.failed)
        return false;
    sample->runtime = (struct us_bytes){runtime.data, annex.runtime_size};
    sample->red_zone = annex.red_zone;
    sample->stack = stack;
    sample->stack_room = annex.stack_size + 1; /* it ends where the stack does */
    return true;
}

/* For a task with registers but no room for a dump, as when it exits, the kernel writes the valid
 * size of the dump although it left no space for it: later fields are a word late, and the last
 * word is lost. Only interrupt registers, whose ABI is never none, let us see that it happened. */
static bool reread_shifted(struct us_cursor cursor, const struct us_attr *attr,
                           struct us_sample_fields *sample, struct us_sample_layout *layout)
{
    uint64_t needed = PERF_SAMPLE_STACK_USER | PERF_SAMPLE_REGS_INTR;
    if ((attr->sample_type & needed) != needed || sample->stack_room || us_read_u64(&cursor) != 0)
        return false;
    struct us_sample_fields shifted = *sample;
    size_t start = cursor.offset;
    read_after_stack(&cursor, attr, 1, &shifted);
    if (us_cursor_left(&cursor) || !shifted.intr_regs.values.count)
        return false;
    *sample = shifted;
    layout->after_stack = start;
    layout->end = cursor.size;
    layout->lacks_last_word = true;
    return true;
}

/* The fields did not end where the record does. */
static bool explain_ending(struct us_cursor rest, const struct us_attr *attr,
                           struct us_sample_fields *sample, struct us_sample_layout *layout)
{
    if (read_trailer(rest, sample) || read_annex(rest, sample))
        return true;
    struct us_cursor again =
        us_cursor_over((struct us_bytes){rest.data, rest.size}, rest.big_endian);
    us_cursor_seek(&again, layout->after_stack);
    if (reread_shifted(again, attr, sample, layout))
        return true;
    if (rest.failed)
        return false;
    /* Newer kernels and other recorders may add to a sample. */
    struct us_bytes extra = us_read_bytes(&rest, us_cursor_left(&rest));
    return (attr->sample_type & ~US_SAMPLE_KNOWN) || !us_starts_with_record(extra, rest.big_endian);
}

/* Fields are set one by one because clearing the whole structure first costs as much as parsing. */
INLINE bool parse(const struct us_record *record, struct us_sample_fields *sample,
                  struct us_sample_layout *layout)
{
    const struct us_attr *attr = &record->event->attr;
    uint64_t type = attr->sample_type;
    struct us_cursor cursor = us_cursor_over(record->bytes, record->event->big_endian);
    us_cursor_skip(&cursor, US_RECORD_HEADER_SIZE);
    read_identity(&cursor, attr, sample);
    sample->read = sample->chain = sample->branches = (struct us_words){0};
    sample->raw = sample->stack = sample->runtime = (struct us_bytes){0};
    sample->user_regs = (struct us_recorded_regs){0};
    sample->stack_room = sample->red_zone = 0;
    sample->trailer = (struct us_trailer){0};

    if (type & PERF_SAMPLE_READ)
        sample->read = read_counters(&cursor, attr->read_format);
    layout->chain = cursor.offset;
    if (type & PERF_SAMPLE_CALLCHAIN)
        sample->chain = us_read_words(&cursor, us_read_u64(&cursor));
    layout->after_chain = cursor.offset;
    if (type & PERF_SAMPLE_RAW)
        sample->raw = us_read_bytes(&cursor, us_read_u32(&cursor));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        sample->branches = read_branches(&cursor, attr->branch_sample_type);
    layout->user_regs = cursor.offset;
    if (type & PERF_SAMPLE_REGS_USER)
        sample->user_regs = read_regs(&cursor, attr->user_regs_mask, 0);
    layout->stack = cursor.offset;
    if (type & PERF_SAMPLE_STACK_USER)
        read_stack(&cursor, sample);
    layout->after_stack = cursor.offset;
    read_after_stack(&cursor, attr, 0, sample);
    layout->end = cursor.offset;
    layout->lacks_last_word = false;
    return (!cursor.failed && !us_cursor_left(&cursor)) ||
           explain_ending(cursor, attr, sample, layout);
}

bool us_parse_sample(const struct us_record *record, struct us_sample_fields *sample)
{
    struct us_sample_layout layout;
    return parse(record, sample, &layout);
}

bool us_parse_sample_layout(const struct us_record *record, struct us_sample_fields *sample,
                            struct us_sample_layout *layout)
{
    return parse(record, sample, layout);
}
