#include "source/records.h"

#include "source/layout.h"

#include <sys/mman.h>
#include <sys/sysmacros.h>

static const struct us_event *event_at(const struct us_recording *recording,
                                       struct us_cursor cursor, size_t offset)
{
    us_cursor_seek(&cursor, offset);
    uint64_t id = us_read_u64(&cursor);
    return id ? us_recording_event(recording, id) : recording->events.items[0];
}

/* All events of a recording keep the id in the same place. */
static const struct us_event *event_of_sample(const struct us_recording *recording,
                                              struct us_cursor cursor)
{
    uint64_t type = recording->events.items[0]->attr.sample_type;
    uint64_t before_id = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
    if (type & PERF_SAMPLE_IDENTIFIER)
        return event_at(recording, cursor, cursor.offset);
    if (type & PERF_SAMPLE_ID)
        return event_at(recording, cursor, cursor.offset + 8 * us_bit_count(type & before_id));
    return recording->events.items[0];
}

static const struct us_event *event_of_other(const struct us_recording *recording,
                                             struct us_cursor cursor)
{
    const struct us_event *first = recording->events.items[0], *event = NULL;
    uint64_t type = first->attr.sample_type;
    uint64_t from_id = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    if (recording->events.count == 1 || !(first->attr.flags & US_ATTR_SAMPLE_ID_ALL))
        return first;
    if (type & PERF_SAMPLE_IDENTIFIER)
        event = event_at(recording, cursor, cursor.size - 8);
    else if (type & PERF_SAMPLE_ID)
        event = event_at(recording, cursor, cursor.size - 8 * us_bit_count(type & from_id));
    return event ? event : first;
}

static inline void read_task_and_time(struct us_cursor *cursor, uint64_t type,
                                      struct us_record *record)
{
    if (type & PERF_SAMPLE_TID) {
        record->pid = us_read_u32(cursor);
        record->tid = us_read_u32(cursor);
    }
    uint64_t time = type & PERF_SAMPLE_TIME ? us_read_u64(cursor) : 0;
    record->time = time == UINT64_MAX ? 0 : time;
}

static bool decode_other(const struct us_recording *recording, struct us_cursor cursor,
                         struct us_record *record)
{
    record->event = event_of_other(recording, cursor);
    size_t size = us_sample_id_size(&record->event->attr);
    if (size > us_cursor_left(&cursor))
        return false;
    if (size) {
        us_cursor_seek(&cursor, cursor.size - size);
        read_task_and_time(&cursor, record->event->attr.sample_type, record);
    }
    return true;
}

static __attribute__((noinline)) bool decode_any(const struct us_recording *recording,
                                                 struct us_bytes bytes, struct us_record *record)
{
    struct us_cursor cursor = us_cursor_over(bytes, recording->big_endian);
    record->type = us_read_u32(&cursor);
    record->misc = us_read_u16(&cursor);
    us_cursor_skip(&cursor, 2);
    record->pid = record->tid = US_NO_TASK;
    record->time = 0;
    record->event = NULL;
    record->bytes = bytes;
    if (cursor.failed || record->type >= US_RECORD_ATTR)
        return !cursor.failed;
    if (!recording->events.count)
        return false;
    if (record->type != PERF_RECORD_SAMPLE)
        return decode_other(recording, cursor, record);

    record->event = recording->events.count == 1 ? recording->events.items[0]
                                                 : event_of_sample(recording, cursor);
    if (!record->event)
        return true;
    uint64_t type = record->event->attr.sample_type;
    us_cursor_skip(&cursor,
                   (type & PERF_SAMPLE_IDENTIFIER ? 8U : 0U) + (type & PERF_SAMPLE_IP ? 8U : 0U));
    read_task_and_time(&cursor, type, record);
    return !cursor.failed;
}

/* Every record comes here twice, so the usual one, a sample of the only event, has a short way. */
bool us_record_decode(const struct us_recording *recording, struct us_bytes bytes,
                      struct us_record *record)
{
    enum {
        IP = US_RECORD_HEADER_SIZE,
        PID = IP + 8,
        TID = PID + 4,
        TIME = TID + 4,
        END = TIME + 8
    };
    const uint64_t leading = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    const bool order = US_HOST_BIG_ENDIAN;
    if (bytes.size < END || recording->events.count != 1 || recording->big_endian != order ||
        us_load32(bytes.data, order) != PERF_RECORD_SAMPLE ||
        (recording->events.items[0]->attr.sample_type & (leading | PERF_SAMPLE_IDENTIFIER)) !=
            leading)
        return decode_any(recording, bytes, record);
    uint64_t time = us_load64(bytes.data + TIME, order);
    record->type = PERF_RECORD_SAMPLE;
    record->misc = us_load16(bytes.data + 4, order);
    record->pid = us_load32(bytes.data + PID, order);
    record->tid = us_load32(bytes.data + TID, order);
    record->time = time == UINT64_MAX ? 0 : time;
    record->event = recording->events.items[0];
    record->bytes = bytes;
    return true;
}

static struct us_cursor body_of(const struct us_record *record)
{
    struct us_cursor cursor = us_cursor_over(record->bytes, record->event->big_endian);
    us_cursor_skip(&cursor, US_RECORD_HEADER_SIZE);
    return cursor;
}

uint64_t us_record_lost(const struct us_record *record)
{
    if (record->type != PERF_RECORD_LOST && record->type != PERF_RECORD_LOST_SAMPLES)
        return 0;
    struct us_cursor cursor = body_of(record);
    us_cursor_skip(&cursor, record->type == PERF_RECORD_LOST ? 8 : 0);
    return us_read_u64(&cursor);
}

/* `perf inject` can announce an id where it has only zeros. */
static struct us_build_id read_id(struct us_cursor *cursor, uint8_t size)
{
    static const struct us_build_id none;
    struct us_build_id id = {.size = size < US_BUILD_ID_MAX ? size : US_BUILD_ID_MAX};
    const uint8_t *bytes = us_read_bytes(cursor, US_BUILD_ID_MAX).data;
    if (bytes)
        memcpy(id.bytes, bytes, id.size);
    return memcmp(id.bytes, none.bytes, US_BUILD_ID_MAX) != 0 ? id : none;
}

static void read_file_identity(struct us_cursor *cursor, uint16_t misc, struct us_mmap_fields *mmap)
{
    if (!(misc & PERF_RECORD_MISC_MMAP_BUILD_ID)) {
        uint32_t high = us_read_u32(cursor), low = us_read_u32(cursor);
        mmap->device = makedev(high, low);
        mmap->inode = us_read_u64(cursor);
        mmap->generation = (uint32_t)us_read_u64(cursor);
        return;
    }
    uint8_t size = us_read_u8(cursor);
    us_cursor_skip(cursor, 3);
    mmap->build_id = read_id(cursor, size);
}

/* `cursor` stands after the path and its padding. */
static bool has_mapping_note(struct us_cursor cursor, const struct us_record *record)
{
    return us_cursor_left(&cursor) >=
               US_MAPPING_NOTE_SIZE + us_sample_id_size(&record->event->attr) &&
           !memcmp(cursor.data + cursor.offset, US_MAPPING_NOTE_MAGIC, 4);
}

static void read_mapping_note(struct us_cursor cursor, const struct us_record *record,
                              struct us_mmap_fields *mmap)
{
    us_cursor_skip(&cursor, -cursor.offset & 7);
    if (!has_mapping_note(cursor, record))
        return;
    us_cursor_skip(&cursor, 4 + 1); /* the magic, and the version: later ones only add fields */
    uint8_t id_size = us_read_u8(&cursor);
    us_cursor_skip(&cursor, 2);
    mmap->member_offset = us_read_u64(&cursor);
    mmap->own_id = read_id(&cursor, id_size);
}

bool us_parse_mmap(const struct us_record *record, struct us_mmap_fields *mmap)
{
    struct us_cursor cursor = body_of(record);
    *mmap = (struct us_mmap_fields){.executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA)};
    mmap->pid = us_read_u32(&cursor);
    mmap->tid = us_read_u32(&cursor);
    mmap->start = us_read_u64(&cursor);
    mmap->length = us_read_u64(&cursor);
    mmap->file_offset = us_read_u64(&cursor);
    if (record->type == PERF_RECORD_MMAP2) {
        read_file_identity(&cursor, record->misc, mmap);
        /* Recorders leave the protection zero in some records that they make up. */
        uint32_t protection = us_read_u32(&cursor);
        if (protection)
            mmap->executable = protection & PROT_EXEC;
        mmap->shared = us_read_u32(&cursor) & MAP_SHARED;
    }
    mmap->path = us_read_string(&cursor);
    read_mapping_note(cursor, record, mmap);
    return !cursor.failed;
}

bool us_parse_comm(const struct us_record *record, struct us_comm_fields *comm)
{
    struct us_cursor cursor = body_of(record);
    comm->pid = us_read_u32(&cursor);
    comm->tid = us_read_u32(&cursor);
    comm->exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
    comm->name = us_read_string(&cursor);
    return !cursor.failed;
}

bool us_parse_task(const struct us_record *record, struct us_task_fields *task)
{
    struct us_cursor cursor = body_of(record);
    task->pid = us_read_u32(&cursor);
    task->parent_pid = us_read_u32(&cursor);
    task->tid = us_read_u32(&cursor);
    task->parent_tid = us_read_u32(&cursor);
    task->synthesized = record->misc & PERF_RECORD_MISC_FORK_EXEC;
    return !cursor.failed;
}

bool us_parse_ksymbol(const struct us_record *record, struct us_ksymbol_fields *symbol)
{
    struct us_cursor cursor = body_of(record);
    symbol->address = us_read_u64(&cursor);
    symbol->length = us_read_u32(&cursor);
    us_cursor_skip(&cursor, 2);
    symbol->removed = us_read_u16(&cursor) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    symbol->name = us_read_string(&cursor);
    return !cursor.failed;
}

size_t us_record_natural_size(const struct us_record *record)
{
    static const struct {
        uint8_t fixed; /* header included */
        bool named;
    } shapes[US_RECORD_KERNEL_END] = {
        [PERF_RECORD_MMAP] = {40, true},
        [PERF_RECORD_LOST] = {24, false},
        [PERF_RECORD_COMM] = {16, true},
        [PERF_RECORD_EXIT] = {32, false},
        [PERF_RECORD_THROTTLE] = {32, false},
        [PERF_RECORD_UNTHROTTLE] = {32, false},
        [PERF_RECORD_FORK] = {32, false},
        [PERF_RECORD_MMAP2] = {72, true},
        [PERF_RECORD_AUX] = {32, false},
        [PERF_RECORD_ITRACE_START] = {16, false},
        [PERF_RECORD_LOST_SAMPLES] = {16, false},
        [PERF_RECORD_SWITCH] = {8, false},
        [PERF_RECORD_SWITCH_CPU_WIDE] = {16, false},
        [PERF_RECORD_KSYMBOL] = {24, true},
        [PERF_RECORD_BPF_EVENT] = {24, false},
        [PERF_RECORD_CGROUP] = {16, true},
    };
    if (record->type >= US_COUNT_OF(shapes) || !shapes[record->type].fixed)
        return 0;
    size_t size = shapes[record->type].fixed;
    if (shapes[record->type].named) {
        struct us_cursor cursor = body_of(record);
        us_cursor_seek(&cursor, size);
        size += us_align8(strlen(us_read_string(&cursor)) + 1);
        us_cursor_seek(&cursor, size);
        if (record->type == PERF_RECORD_MMAP2 && has_mapping_note(cursor, record))
            size += US_MAPPING_NOTE_SIZE;
    }
    return size + us_sample_id_size(&record->event->attr);
}
