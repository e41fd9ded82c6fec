#include "perfdata/read/selector.h"

#include "perfdata/encode.h"
#include "source/event_kind.h"
#include "source/layout.h"
#include "source/records.h"

#include <inttypes.h>

enum { CHUNK_SIZE = 256 << 10 };

#define LEADING_FIELDS (US_SAMPLE_ID_FIELDS | PERF_SAMPLE_IP | PERF_SAMPLE_ADDR)

struct us_selected_event {
    struct us_event recorded; /* with the attr that its samples have in the file */
    const struct us_event_field *weight;
    bool packs_waits, has_layout;
    uint64_t weight_in_ranges;
};

/* A sample on its way: the fields that may change, and the bytes after the period. */
struct draft {
    const struct us_record *source;
    const struct us_seekable *file;
    const struct us_event *event;
    struct us_sample_fields fields;
    struct us_bytes rest;
    bool changed;
};

static struct us_recording *recording_of(const struct us_selector *selector)
{
    return selector->ledger->recording;
}

bool us_selector_init(struct us_selector *selector, struct us_error *error)
{
    const struct us_selection *wanted = &selector->wanted;
    bool needs_extent;
    selector->active = wanted->time || wanted->condition || wanted->weight;
    return (!wanted->time || us_time_check(wanted->time, &needs_extent, error)) &&
           (!wanted->condition ||
            us_condition_parse(&selector->condition, wanted->condition, error));
}

/* Since 6.16, `perf record --off-cpu` has BPF write each wait. A file that is cut short has lost
 * the event's name, but by then perf had no other use for such an event. */
static bool packs_waits(const struct us_event *event, const struct us_recording *recording)
{
    const struct us_attr *attr = &event->attr;
    enum { ATTR_SIZE_SINCE_6_3 = 136 };
    bool nameless = !us_recording_feature(recording, US_FEATURE_EVENT_DESC) &&
                    !recording->complete && event->raw_attr.size >= ATTR_SIZE_SINCE_6_3;
    return attr->type == PERF_TYPE_SOFTWARE && attr->config == PERF_COUNT_SW_BPF_OUTPUT &&
           (attr->sample_type & PERF_SAMPLE_RAW) && (nameless || us_event_measures_spans(event));
}

static bool reads_group(const struct us_attr *attr)
{
    uint64_t needed = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
    return (attr->sample_type & PERF_SAMPLE_READ) && (attr->read_format & needed) == needed;
}

static bool cover_event(struct us_selector *selector, struct us_event *event,
                        struct us_error *error)
{
    const char *weight = selector->wanted.weight;
    struct us_selected_event selected = {
        .recorded = *event,
        .weight = weight ? us_event_field(event, weight, strlen(weight)) : NULL,
        .packs_waits = packs_waits(event, recording_of(selector)),
    };
    if (selected.weight && selected.weight->kind != US_VALUE_NUMBER)
        return us_fail(error, US_ERROR_USAGE, "the field %s of %s is not a number to weigh by",
                       weight, event->name);
    if (selected.packs_waits) {
        selector->has_waits = true;
        event->name = us_event_measures_spans(event) ? event->name : "offcpu-time";
        event->attr.sample_type =
            (event->attr.sample_type & LEADING_FIELDS) | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN;
    }
    if (selected.weight) {
        event->weighed_by = selected.weight->name;
        event->attr.sample_type |= PERF_SAMPLE_PERIOD;
    }
    selector->ledger->accounts.items[event->index].spans =
        us_event_measures_spans(event) && !selected.weight &&
        (event->attr.sample_type & PERF_SAMPLE_PERIOD);
    selector->active |=
        selected.packs_waits || (selector->wanted.split_groups && reads_group(&event->attr));
    return us_vec_push(&selector->events, selected) || us_fail_memory(error);
}

static bool resolve_time(struct us_selector *selector, struct us_extent extent,
                         struct us_error *error)
{
    const struct us_recording *recording = recording_of(selector);
    if (!extent.wall_offset || !recording->wall_offset)
        extent.wall_offset = recording->wall_offset;
    return us_time_resolve(selector->wanted.time, &extent, recording, &selector->ranges, error);
}

bool us_selector_cover_events(struct us_selector *selector, struct us_error *error)
{
    struct us_recording *recording = recording_of(selector);
    const struct us_selection *wanted = &selector->wanted;
    bool first = !selector->events.count && recording->events.count, needs_extent = false;
    /* The ledger wants the layout that samples have in the file. */
    if (!us_ledger_cover_events(selector->ledger))
        return us_fail_memory(error);
    while (selector->events.count < recording->events.count)
        if (!cover_event(selector, recording->events.items[selector->events.count], error))
            return false;
    if (!first)
        return true;
    if ((wanted->weight &&
         !us_recording_check_field(recording, wanted->weight, strlen(wanted->weight), error)) ||
        !us_condition_check(&selector->condition, recording, error) ||
        (wanted->time && !us_time_check(wanted->time, &needs_extent, error)))
        return false;
    return !wanted->time || (needs_extent && !wanted->extent.first) ||
           resolve_time(selector, wanted->extent, error);
}

static void put_field(struct us_encoder *made, uint64_t type, uint64_t field, uint64_t value)
{
    if (!(type & field) || made->failed)
        return;
    value = us_load64((const uint8_t *)&value, made->big_endian);
    memcpy(made->bytes.items + us_sample_offset(type, field), &value, sizeof value);
}

/* False if it does not fit a record. */
static bool encode(struct us_encoder *made, const struct draft *draft)
{
    uint64_t type = draft->event->attr.sample_type;
    const struct us_sample_fields *fields = &draft->fields;
    size_t leading = us_sample_offset(type, PERF_SAMPLE_PERIOD);
    if (us_align8(leading + 8 + draft->rest.size) > US_RECORD_MAX)
        return false;
    made->bytes.count = 0;
    made->big_endian = draft->event->big_endian;
    us_encode_begin(made, PERF_RECORD_SAMPLE, draft->source->misc);
    us_encode_bytes(made, draft->source->bytes.data + US_RECORD_HEADER_SIZE,
                    leading - US_RECORD_HEADER_SIZE);
    if (type & PERF_SAMPLE_PERIOD)
        us_encode_u64(made, fields->period);
    us_encode_bytes(made, draft->rest.data, draft->rest.size);
    us_encode_end(made, 0);
    put_field(made, type, PERF_SAMPLE_IDENTIFIER, fields->id);
    put_field(made, type, PERF_SAMPLE_ID, fields->id);
    put_field(made, type, PERF_SAMPLE_IP, fields->ip);
    put_field(made, type, PERF_SAMPLE_TID,
              made->big_endian ? (uint64_t)fields->pid << 32 | fields->tid
                               : (uint64_t)fields->tid << 32 | fields->pid);
    put_field(made, type, PERF_SAMPLE_TIME, fields->time ? fields->time : draft->source->time);
    return true;
}

/* The records of one chunk share an offset, which lets the order queue them as one run. */
static bool push_copy(struct us_selector *selector, struct us_bytes bytes, uint64_t offset,
                      struct us_error *error)
{
    struct us_record *room = &selector->room;
    if (room->bytes.size < bytes.size) {
        uint8_t *start;
        struct us_chunk *chunk = us_chunk_create(CHUNK_SIZE, &start);
        if (!chunk)
            return us_fail_memory(error);
        if (room->chunk)
            us_chunk_release(room->chunk);
        *room = (struct us_record){.chunk = chunk, .bytes = {start, CHUNK_SIZE}, .offset = offset};
    }
    struct us_record record = *room;
    struct us_bytes copy = {memcpy((uint8_t *)room->bytes.data, bytes.data, bytes.size),
                            bytes.size};
    room->bytes.data += bytes.size;
    room->bytes.size -= bytes.size;
    return !us_record_decode(recording_of(selector), copy, &record) || !record.event ||
           us_order_push_bounded(selector->order, &record, NULL, error);
}

static bool push(struct us_selector *selector, const struct draft *draft, struct us_error *error)
{
    selector->events.items[draft->event->index].weight_in_ranges += draft->fields.period;
    if (!us_condition_holds(&selector->condition, draft->event, &draft->fields)) {
        recording_of(selector)->unselected++;
        return true;
    }
    if (!draft->changed)
        return us_order_push_bounded(selector->order, draft->source, draft->file, error);
    if (!encode(&selector->made, draft))
        return us_fail(error, US_ERROR_LIMIT,
                       "%s: the sample at offset %" PRIu64 " has no room for a period",
                       recording_of(selector)->name, draft->source->offset);
    return selector->made.failed
               ? us_fail_memory(error)
               : push_copy(selector, us_encoded(&selector->made), draft->source->offset, error);
}

static uint64_t start_of(const struct us_selector *selector, const struct draft *draft)
{
    uint64_t time = draft->fields.time, period = draft->fields.period;
    return selector->ledger->accounts.items[draft->event->index].spans && period < time
               ? time - period
               : time;
}

static bool push_in_ranges(struct us_selector *selector, const struct draft *draft,
                           struct us_error *error)
{
    if (!selector->wanted.time)
        return push(selector, draft, error);
    uint64_t end = draft->fields.time, start = start_of(selector, draft);
    bool pushed = false, untimed = draft->source->time != end;
    for (size_t i = 0; i < selector->ranges.count && !untimed; i++) {
        struct us_time_range range = selector->ranges.items[i];
        uint64_t first = start > range.first ? start : range.first;
        uint64_t last = end < range.last ? end : range.last;
        if (first > last || (first == last && start < end))
            continue;
        struct draft part = *draft;
        if (last - first < end - start) {
            part.fields.time = last;
            part.fields.period = last - first;
            part.changed = true;
        }
        if (!push(selector, &part, error))
            return false;
        pushed = true;
    }
    selector->untimed += untimed;
    recording_of(selector)->unselected += !pushed;
    return true;
}

/* A member of a group that does not sample gets the layout of the sample that read its counter. */
static bool lend_layout(struct us_selector *selector, const struct us_event *member,
                        const struct us_attr *leader)
{
    struct us_selected_event *selected = &selector->events.items[member->index];
    struct us_attr lent = *leader,
                   *attr = &recording_of(selector)->events.items[member->index]->attr;
    if (attr->period_or_frequency || selector->ledger->accounts.items[member->index].samples ||
        (attr->sample_type ^ leader->sample_type) & US_SAMPLE_ID_FIELDS)
        return false;
    lent.sample_type |= PERF_SAMPLE_PERIOD;
    if (selected->has_layout)
        return attr->sample_type == lent.sample_type && attr->read_format == lent.read_format &&
               attr->user_regs_mask == lent.user_regs_mask &&
               attr->intr_regs_mask == lent.intr_regs_mask &&
               attr->branch_sample_type == lent.branch_sample_type;
    lent.type = attr->type;
    lent.config = attr->config;
    lent.period_or_frequency = 0;
    *attr = lent;
    return selected->has_layout = true;
}

/* By how much a counter has grown since it was last read. False when memory runs out. */
static bool count_growth(struct us_selector *selector, const struct draft *draft,
                         struct us_count count, uint64_t *growth)
{
    bool by_thread = draft->event->attr.flags & US_ATTR_INHERIT;
    uint32_t *number =
        us_map_at(&selector->counter_numbers, count.id, by_thread ? draft->fields.tid : 0);
    if (number && *number == US_NONE && us_vec_push(&selector->counters, 0))
        *number = (uint32_t)selector->counters.count - 1;
    if (!number || *number == US_NONE)
        return false;
    uint64_t *last = &selector->counters.items[*number];
    *growth = count.value - (count.value >= *last ? *last : 0);
    *last = count.value;
    return true;
}

static bool push_members(struct us_selector *selector, const struct draft *leader,
                         struct us_error *error)
{
    struct us_count count;
    for (size_t i = 0; us_sample_count(leader->event, &leader->fields, i, &count); i++) {
        struct draft member = *leader;
        member.event = us_recording_event(recording_of(selector), count.id);
        member.fields.id = count.id;
        if (!member.event || member.event == leader->event ||
            !lend_layout(selector, member.event, &leader->event->attr))
            continue;
        if (!count_growth(selector, leader, count, &member.fields.period))
            return us_fail_memory(error);
        if (member.fields.period && !push_in_ranges(selector, &member, error))
            return false;
    }
    return true;
}

/* The raw data holds the pid and tid, the length of the wait, a call chain and a cgroup. The
 * sample's own fields are those of the task that gave up the CPU. */
static bool unpack_wait(const struct us_selector *selector, struct draft *draft)
{
    struct us_sample_fields *fields = &draft->fields;
    struct us_cursor raw = us_cursor_over(fields->raw, draft->event->big_endian);
    uint64_t task = us_read_u64(&raw);
    fields->period = us_read_u64(&raw);
    size_t chain_at = raw.offset;
    struct us_words chain = us_read_words(&raw, us_read_u64(&raw));
    if (raw.failed)
        return false;
    /* perf 7.2 puts the pid in the upper half of what BPF sends, and in the lower of its sums. */
    uint32_t upper = (uint32_t)(task >> 32), lower = (uint32_t)task;
    bool pid_is_upper = us_map_get(&selector->threads, upper, lower) != US_NONE ||
                        (fields->time && us_map_get(&selector->threads, lower, upper) == US_NONE);
    fields->pid = pid_is_upper ? upper : lower;
    fields->tid = pid_is_upper ? lower : upper;
    fields->ip = us_word(chain, 1);
    draft->rest = (struct us_bytes){raw.data + chain_at, raw.offset - chain_at};
    return true;
}

static uint64_t weight_of(const struct draft *draft, const struct us_event_field *field)
{
    struct us_field_value value;
    bool readable = us_field_read(draft->event, field, &draft->fields, &value);
    return readable && !(field->is_signed && value.number >> 63) ? value.number : 0;
}

bool us_selector_take(struct us_selector *selector, const struct us_record *sample,
                      const struct us_seekable *file, struct us_error *error)
{
    const struct us_selection *wanted = &selector->wanted;
    const struct us_selected_event *selected = &selector->events.items[sample->event->index];
    bool splits = wanted->split_groups && reads_group(&sample->event->attr);
    struct us_record recorded = *sample;
    recorded.event = &selected->recorded;
    /* Among records that are made or dropped, one that stayed in place would be a run of its own.
     */
    struct draft draft = {.source = &recorded,
                          .file = file,
                          .event = sample->event,
                          .changed = splits || selected->packs_waits || selected->weight ||
                                     wanted->condition};
    if (!us_parse_sample(&recorded, &draft.fields))
        return wanted->survey || us_order_push_bounded(selector->order, sample, file, error);
    uint64_t type = recorded.event->attr.sample_type;
    size_t rest_at =
        us_sample_offset(type, PERF_SAMPLE_PERIOD) + (type & PERF_SAMPLE_PERIOD ? 8 : 0);
    draft.rest = (struct us_bytes){sample->bytes.data + rest_at, sample->bytes.size - rest_at};
    recorded.event = sample->event;
    if (selected->packs_waits) {
        if (!unpack_wait(selector, &draft))
            return us_fail(error, US_ERROR_FORMAT,
                           "%s: the wait at offset %" PRIu64 " is too short for its call chain",
                           recording_of(selector)->name, sample->offset);
        recorded.misc =
            (sample->misc & (uint16_t)~PERF_RECORD_MISC_CPUMODE_MASK) | PERF_RECORD_MISC_USER;
    }
    if (selected->weight)
        draft.fields.period = weight_of(&draft, selected->weight);
    us_ledger_count(selector->ledger, sample, draft.fields.period);
    if (wanted->survey || (wanted->weight && !selected->weight))
        return true;
    /* Without a survey, the first sample starts the recording. */
    if (wanted->time && !selector->ranges.count && draft.fields.time &&
        !resolve_time(selector,
                      (struct us_extent){selector->ledger->first_time, .open_ended = true}, error))
        return false;
    return push_in_ranges(selector, &draft, error) &&
           (!splits || push_members(selector, &draft, error));
}

bool us_selector_note_thread(struct us_selector *selector, const struct us_record *record)
{
    struct us_cursor cursor = us_cursor_over(record->bytes, record->event->big_endian);
    us_cursor_skip(&cursor, US_RECORD_HEADER_SIZE);
    uint32_t pid = us_read_u32(&cursor);
    us_cursor_skip(&cursor, record->type == PERF_RECORD_FORK ? 4 : 0);
    uint32_t tid = us_read_u32(&cursor), *mark;
    if (pid == tid || (selector->events.count && !selector->has_waits))
        return true;
    if ((mark = us_map_at(&selector->threads, pid, tid)))
        *mark = 0;
    return mark;
}

bool us_selector_keeps_loss(const struct us_selector *selector, const struct us_record *record)
{
    for (size_t i = 0; i < selector->ranges.count; i++)
        if (record->time && record->time >= selector->ranges.items[i].first &&
            record->time <= selector->ranges.items[i].last)
            return true;
    return !selector->wanted.time;
}

bool us_selector_finish(struct us_selector *selector, const struct us_warnings *warnings)
{
    struct us_recording *recording = recording_of(selector);
    if (selector->untimed)
        us_warn(warnings,
                "%s: --time leaves out %" PRIu64 " sums of waits, to which perf gives no time",
                recording->name, selector->untimed);
    if (!us_ledger_settle(selector->ledger, &selector->ranges))
        return false;
    for (size_t i = 0; i < recording->losses.count; i++) {
        struct us_loss *loss = &recording->losses.items[i];
        loss->beside = selector->active && loss->event < selector->events.count
                           ? selector->events.items[loss->event].weight_in_ranges
                           : selector->ledger->accounts.items[loss->event].weight;
    }
    return true;
}

void us_selector_free(struct us_selector *selector)
{
    if (selector->room.chunk)
        us_chunk_release(selector->room.chunk);
    us_vec_free(&selector->events);
    us_vec_free(&selector->counters);
    us_map_free(&selector->threads);
    us_map_free(&selector->counter_numbers);
    us_condition_free(&selector->condition);
    us_encoder_free(&selector->made);
}
