#include "perfdata/read/dispatch.h"

#include "source/bounds.h"
#include "source/layout.h"
#include "source/records.h"

#include <inttypes.h>

enum {
    SIMPLEPERF_EVENT_ID = US_RECORD_SIMPLEPERF + 6,
    SIMPLEPERF_TRACING_DATA = US_RECORD_SIMPLEPERF + 9,
    SIMPLEPERF_END = US_RECORD_SIMPLEPERF + 16,
    TOLERATED_PADDING = 16,
    SMALLEST_PAGE = 4096,
};

static void note(struct us_oddity *oddity, const struct us_record *record)
{
    if (oddity->count++)
        return;
    oddity->first_offset = record->offset;
    oddity->first_type = record->type;
}

static bool refuse(struct us_dispatch *dispatch, const char *cause)
{
    dispatch->damage = cause;
    return false;
}

static bool skip_unknown(struct us_dispatch *dispatch, const struct us_record *record)
{
    note(&dispatch->unknown, record);
    dispatch->metadata.recording->unknown_records++;
    return true;
}

/* Few types say where the CPU was, as every sample does. Old versions of perf left the field of
 * their first types uninitialised. */
static bool has_stray_cpu_mode(const struct us_record *record)
{
    switch (record->type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM: /* hiperf's */
    case PERF_RECORD_KSYMBOL:
    case PERF_RECORD_BPF_EVENT:
    case PERF_RECORD_TEXT_POKE:
    case US_RECORD_DEFERRED_CHAIN:
    case US_RECORD_ATTR:
    case US_RECORD_EVENT_TYPE:
    case US_RECORD_TRACING_DATA:
    case US_RECORD_BUILD_ID:
        return false;
    default:
        return record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    }
}

/* One bit tells a SAMPLE from an MMAP. A task maps whole pages, and the kernel is no task. */
static bool is_stray_mapping(const struct us_record *record)
{
    struct us_mmap_fields mmap;
    if (record->type != PERF_RECORD_MMAP || !us_parse_mmap(record, &mmap))
        return false;
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (mode == PERF_RECORD_MISC_USER)
        return (mmap.start | mmap.length) % SMALLEST_PAGE;
    return mode == PERF_RECORD_MISC_KERNEL && mmap.pid && mmap.pid != US_NO_TASK;
}

static bool ends_with_record(struct us_bytes bytes, bool big_endian)
{
    for (size_t size = US_RECORD_HEADER_SIZE; size + US_RECORD_HEADER_SIZE <= bytes.size;
         size += 8) {
        struct us_bytes last = {bytes.data + bytes.size - size, size};
        struct us_cursor header = us_cursor_over(last, big_endian);
        us_cursor_skip(&header, US_RECORD_HEADER_SIZE - 2);
        if (us_read_u16(&header) == size && us_starts_with_record(last, big_endian))
            return true;
    }
    return false;
}

/* The format has no checksums. A damaged size can make a record swallow the samples after it, and
 * a damaged type can disguise one. */
static bool check_plausible(struct us_dispatch *dispatch, const struct us_record *record,
                            size_t natural)
{
    struct us_bytes bytes = record->bytes;
    bool big_endian = dispatch->metadata.recording->big_endian;
    if (natural && natural < bytes.size &&
        us_starts_with_record((struct us_bytes){bytes.data + natural, bytes.size - natural},
                              big_endian))
        return refuse(dispatch, "a record runs into the next");
    bool odd_size = natural ? bytes.size > natural + TOLERATED_PADDING || bytes.size + 8 <= natural
                            : ends_with_record(bytes, big_endian);
    if (odd_size || has_stray_cpu_mode(record) || is_stray_mapping(record))
        note(&dispatch->misfits, record);
    return true;
}

static bool take_kernel_record(struct us_dispatch *dispatch, const struct us_record *record,
                               const struct us_seekable *file, struct us_error *error)
{
    if (record->type >= US_RECORD_KERNEL_END)
        return skip_unknown(dispatch, record);
    if (!check_plausible(dispatch, record, us_record_natural_size(record)))
        return false;
    uint32_t type = record->type;
    if (!us_ledger_note(&dispatch->ledger, record) ||
        ((type == PERF_RECORD_FORK || type == PERF_RECORD_COMM) &&
         !us_selector_note_thread(&dispatch->selector, record)))
        return us_fail_memory(error);
    bool tells_of_loss = type == PERF_RECORD_LOST || type == PERF_RECORD_LOST_SAMPLES ||
                         type == PERF_RECORD_THROTTLE || type == PERF_RECORD_UNTHROTTLE;
    if (tells_of_loss && !us_selector_keeps_loss(&dispatch->selector, record))
        return true;
    return us_order_push_bounded(dispatch->order, record, file, error);
}

static struct us_bytes rest_of(struct us_cursor *cursor)
{
    return us_read_bytes(cursor, us_cursor_left(cursor));
}

static bool take_attr(struct us_dispatch *dispatch, struct us_cursor body, struct us_error *error)
{
    struct us_recording *recording = dispatch->metadata.recording;
    struct us_cursor ahead = body;
    us_cursor_skip(&ahead, 4);
    uint32_t size = us_read_u32(&ahead);
    struct us_bytes attr = us_read_bytes(&body, size ? size : US_ATTR_MIN_SIZE);
    if (attr.size < US_ATTR_MIN_SIZE || attr.size > US_MAX_ATTR_SIZE)
        return refuse(dispatch, "no event description has this size");
    struct us_event *event = us_recording_add_event(recording, attr, NULL, error);
    while (event && us_cursor_left(&body) >= 8)
        if (!us_recording_add_id(recording, event, us_read_u64(&body), error))
            return false;
    return event;
}

static bool take_feature(struct us_metadata *metadata, struct us_cursor body,
                         struct us_error *error)
{
    uint64_t id = us_read_u64(&body);
    bool ends_the_list = !us_cursor_left(&body);
    return ends_the_list || !us_metadata_wants(metadata, id) ||
           us_metadata_feature(metadata, (uint32_t)id, rest_of(&body), error);
}

static bool take_event_update(struct us_metadata *metadata, struct us_cursor body,
                              struct us_error *error)
{
    uint64_t kind = us_read_u64(&body);
    const struct us_event *event = us_recording_event(metadata->recording, us_read_u64(&body));
    return kind != US_EVENT_UPDATE_NAME ||
           us_metadata_rename(metadata, event, us_until_nul(rest_of(&body)), error);
}

/* simpleperf announces the ids that it gains while recording. */
static bool take_event_ids(struct us_recording *recording, struct us_cursor body,
                           struct us_error *error)
{
    for (uint64_t count = us_read_u64(&body); count && us_cursor_left(&body) >= 16; count--) {
        uint64_t index = us_read_u64(&body), id = us_read_u64(&body);
        if (index < recording->events.count &&
            !us_recording_add_id(recording, recording->events.items[index], id, error))
            return false;
    }
    return true;
}

/* simpleperf keeps the payload inside the record; perf's follows it, and never comes here. */
static bool take_tracing_data(struct us_metadata *metadata, struct us_cursor body,
                              struct us_error *error)
{
    struct us_bytes payload = us_read_bytes(&body, us_read_u32(&body));
    return !payload.size || us_metadata_feature(metadata, US_FEATURE_TRACING_DATA, payload, error);
}

static bool take_description(struct us_dispatch *dispatch, const struct us_record *record,
                             struct us_error *error)
{
    struct us_metadata *metadata = &dispatch->metadata;
    struct us_cursor body = us_cursor_over(record->bytes, metadata->recording->big_endian);
    us_cursor_skip(&body, US_RECORD_HEADER_SIZE);
    if (!us_metadata_reserve(metadata, record->bytes.size, error))
        return false;
    switch (record->type) {
    case US_RECORD_ATTR:
        return take_attr(dispatch, body, error);
    case US_RECORD_EVENT_TYPE:
        return us_metadata_event_types(metadata, rest_of(&body), error);
    case US_RECORD_BUILD_ID:
        return us_metadata_build_ids(metadata, record->bytes, error);
    case US_RECORD_FEATURE:
        return take_feature(metadata, body, error);
    case US_RECORD_EVENT_UPDATE:
        return take_event_update(metadata, body, error);
    case SIMPLEPERF_EVENT_ID:
        return take_event_ids(metadata->recording, body, error);
    default:
        return take_tracing_data(metadata, body, error);
    }
}

static bool take_recorder_record(struct us_dispatch *dispatch, const struct us_record *record,
                                 const struct us_seekable *file, struct us_error *error)
{
    uint32_t type = record->type;
    bool known =
        type < US_RECORD_PERF_END || (type > US_RECORD_SIMPLEPERF && type < SIMPLEPERF_END);
    /* One vendor's perf opened its pipes with types that have since got other meanings. */
    bool too_early = !dispatch->metadata.recording->events.count &&
                     type > US_RECORD_FINISHED_ROUND && type < US_RECORD_FEATURE;
    if (!known || too_early)
        return skip_unknown(dispatch, record);
    bool bare = type == US_RECORD_FINISHED_ROUND || type == US_RECORD_FINISHED_INIT;
    if (!check_plausible(dispatch, record, bare ? US_RECORD_HEADER_SIZE : 0))
        return false;
    switch (type) {
    case US_RECORD_FINISHED_ROUND:
        dispatch->past_preamble = true;
        if (!dispatch->ignores_rounds)
            us_order_end_round(dispatch->order);
        return true;
    case US_RECORD_TIME_CONV: /* dates the records of a jitdump that uses the cycle counter */
        return us_order_push_bounded(dispatch->order, record, file, error);
    case US_RECORD_ATTR:
    case US_RECORD_EVENT_TYPE:
    case US_RECORD_TRACING_DATA:
    case US_RECORD_BUILD_ID:
    case US_RECORD_EVENT_UPDATE:
    case US_RECORD_FEATURE:
    case SIMPLEPERF_EVENT_ID:
    case SIMPLEPERF_TRACING_DATA:
        return take_description(dispatch, record, error);
    default:
        return true;
    }
}

bool us_dispatch_cover_events(struct us_dispatch *dispatch, struct us_error *error)
{
    return (dispatch->selector.events.count ||
            us_metadata_name_events(&dispatch->metadata, error)) &&
           us_selector_cover_events(&dispatch->selector, error);
}

bool us_dispatch_record(struct us_dispatch *dispatch, struct us_record *record,
                        const struct us_seekable *file, struct us_error *error)
{
    const struct us_recording *recording = dispatch->metadata.recording;
    bool decoded = us_record_decode(recording, record->bytes, record);
    if (decoded && record->type == PERF_RECORD_SAMPLE) {
        dispatch->past_preamble = true;
        if (!record->event) {
            note(&dispatch->orphans, record);
            return true;
        }
        dispatch->samples++;
        if (record->event->index >= dispatch->selector.events.count &&
            !us_dispatch_cover_events(dispatch, error))
            return false;
        if (dispatch->selector.active)
            return us_selector_take(&dispatch->selector, record, file, error);
        us_ledger_count(&dispatch->ledger, record, us_ledger_period(&dispatch->ledger, record));
        if (dispatch->selector.wanted.survey)
            return true;
        return us_order_push_bounded(dispatch->order, record, file, error);
    }
    if (!record->type)
        return refuse(dispatch, "no record has type 0");
    if (record->type >= US_RECORD_ATTR)
        return take_recorder_record(dispatch, record, file, error);
    if (!recording->events.count)
        return refuse(dispatch, "a record comes before any event is described");
    if (!decoded && record->type < US_RECORD_KERNEL_END)
        return refuse(dispatch, "a record is too short for its type");
    return take_kernel_record(dispatch, record, file, error);
}

static void warn_of(const struct us_dispatch *dispatch, const struct us_oddity *oddity,
                    const char *what, const struct us_warnings *warnings)
{
    if (oddity->count)
        us_warn(warnings, "%s: %s: %" PRIu64 ", the first of type %" PRIu32 " at offset %" PRIu64,
                dispatch->metadata.recording->name, what, oddity->count, oddity->first_type,
                oddity->first_offset);
}

void us_dispatch_warn(const struct us_dispatch *dispatch, const struct us_warnings *warnings)
{
    const struct us_metadata *metadata = &dispatch->metadata;
    warn_of(dispatch, &dispatch->unknown, "skipped records of unknown types", warnings);
    warn_of(dispatch, &dispatch->orphans, "skipped samples whose id belongs to no event", warnings);
    warn_of(dispatch, &dispatch->misfits, "records that do not fit their type and may be damaged",
            warnings);
    if (metadata->unknown_features)
        us_warn(
            warnings, "%s: skipped unknown header features: %" PRIu64 ", the first number %" PRIu64,
            metadata->recording->name, metadata->unknown_features, metadata->first_unknown_feature);
    if (metadata->damaged_feature)
        us_warn(warnings, "%s: header feature %" PRIu32 " is damaged; the samples are not affected",
                metadata->recording->name, metadata->damaged_feature);
}
