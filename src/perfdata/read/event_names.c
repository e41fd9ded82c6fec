/* The places where recorders leave the names of events, from the vaguest to the most exact. */
#include "perfdata/read/metadata.h"
#include "source/fields.h"
#include "source/format.h"
#include "source/records.h"

#include <stdio.h>

enum { OLD_NAME_SIZE = 64, NAME_SIZE = 256, TRACING_MAGIC_SIZE = 10 };

static const char *keep(struct us_metadata *metadata, struct us_bytes name)
{
    return us_arena_string(&metadata->recording->arena, (const char *)name.data, name.size);
}

static bool name_config(struct us_metadata *metadata, uint32_t type, uint64_t config,
                        struct us_bytes name, struct us_bytes format)
{
    if (!name.size)
        return true;
    const char *text = keep(metadata, name);
    uint32_t *index = us_map_at(&metadata->names_by_config, type, config);
    if (!text || !index ||
        !us_vec_push(&metadata->names, (struct us_event_description){text, format}))
        return false;
    *index = (uint32_t)metadata->names.count - 1;
    return true;
}

static struct us_bytes text_bytes(const char *text)
{
    return (struct us_bytes){(const uint8_t *)text, strlen(text)};
}

bool us_metadata_rename(struct us_metadata *metadata, const struct us_event *event,
                        struct us_bytes name, struct us_error *error)
{
    if (!event || !name.size)
        return true;
    const char *text = keep(metadata, name);
    if (!text)
        return us_fail_memory(error);
    metadata->recording->events.items[event->index]->name = text;
    return true;
}

bool us_metadata_event_types(struct us_metadata *metadata, struct us_bytes entries,
                             struct us_error *error)
{
    struct us_cursor cursor = us_cursor_over(entries, metadata->recording->big_endian);
    while (us_cursor_left(&cursor)) {
        uint64_t config = us_read_u64(&cursor);
        size_t left = us_cursor_left(&cursor); /* a pipe leaves out the padding */
        struct us_bytes name = us_read_bytes(&cursor, left < OLD_NAME_SIZE ? left : OLD_NAME_SIZE);
        if (!name_config(metadata, PERF_TYPE_TRACEPOINT, config, us_until_nul(name),
                         (struct us_bytes){0}))
            return us_fail_memory(error);
    }
    return true;
}

/* Consumes through `separator` or the end, and copies what came before it, cut to fit. */
static void read_until(struct us_cursor *cursor, char separator, char text[NAME_SIZE])
{
    size_t length = 0;
    for (char next; us_cursor_left(cursor) && (next = (char)us_read_u8(cursor)) != separator;)
        if (length < NAME_SIZE - 1)
            text[length++] = next;
    text[length] = '\0';
}

/* A tracepoint's format starts "name: sched_switch\nID: 316\n". */
static bool name_tracepoint(struct us_metadata *metadata, const char *system,
                            struct us_bytes format)
{
    struct us_cursor cursor = us_cursor_over(format, false);
    char name[NAME_SIZE], id[NAME_SIZE], full[2 * NAME_SIZE];
    read_until(&cursor, '\n', name);
    read_until(&cursor, '\n', id);
    if (strncmp(name, "name: ", 6) != 0 || strncmp(id, "ID: ", 4) != 0)
        return true;
    snprintf(full, sizeof full, "%.64s:%s", system, name + 6);
    return name_config(metadata, PERF_TYPE_TRACEPOINT, strtoull(id + 4, NULL, 10), text_bytes(full),
                       format);
}

static bool read_tracing_data(struct us_metadata *metadata, struct us_bytes bytes)
{
    struct us_cursor cursor = us_cursor_over(bytes, false);
    us_cursor_skip(&cursor, TRACING_MAGIC_SIZE);
    us_read_string(&cursor); /* version */
    cursor.big_endian = us_read_u8(&cursor);
    metadata->recording->tracing.long_size = us_read_u8(&cursor);
    us_cursor_skip(&cursor, 4); /* the size of a page */
    for (int headers = 2; headers; headers--) {
        us_read_string(&cursor);
        us_cursor_skip(&cursor, us_read_u64(&cursor));
    }
    const char *system = "ftrace";
    for (uint64_t index = 0, systems = 0; index <= systems && !cursor.failed; index++) {
        if (index)
            system = us_read_string(&cursor);
        for (uint32_t count = us_read_u32(&cursor); count && !cursor.failed; count--)
            if (!name_tracepoint(metadata, system, us_read_bytes(&cursor, us_read_u64(&cursor))))
                return false;
        if (!index)
            systems = us_read_u32(&cursor);
    }
    us_cursor_skip(&cursor, us_read_u32(&cursor)); /* kernel symbols */
    metadata->recording->tracing.strings = us_read_bytes(&cursor, us_read_u32(&cursor));
    return true;
}

/* Keys and values; one value has a line "name,type,config" for each event. */
static bool read_simpleperf_meta(struct us_metadata *metadata, struct us_bytes bytes)
{
    struct us_cursor pairs = us_cursor_over(bytes, false), lines = {0};
    while (us_cursor_left(&pairs)) {
        const char *key = us_read_string(&pairs), *value = us_read_string(&pairs);
        if (strcmp(key, "event_type_info") == 0)
            lines = us_cursor_over(text_bytes(value), false);
    }
    while (us_cursor_left(&lines)) {
        char name[NAME_SIZE], type[NAME_SIZE], config[NAME_SIZE];
        read_until(&lines, ',', name);
        read_until(&lines, ',', type);
        read_until(&lines, '\n', config);
        if (!name_config(metadata, (uint32_t)strtoul(type, NULL, 10), strtoull(config, NULL, 10),
                         text_bytes(name), (struct us_bytes){0}))
            return false;
    }
    return true;
}

static bool read_descriptions(struct us_metadata *metadata, struct us_bytes bytes,
                              struct us_error *error)
{
    const struct us_recording *recording = metadata->recording;
    struct us_cursor cursor = us_cursor_over(bytes, recording->big_endian);
    uint32_t count = us_read_u32(&cursor), attr_size = us_read_u32(&cursor);
    for (uint32_t i = 0; i < count && !cursor.failed; i++) {
        us_cursor_skip(&cursor, attr_size);
        uint32_t id_count = us_read_u32(&cursor);
        struct us_bytes name = us_read_header_string(&cursor);
        struct us_words ids = us_read_words(&cursor, id_count);
        const struct us_event *event =
            ids.data && ids.count ? us_recording_event(recording, us_word(ids, 0)) : NULL;
        if (!event && count == recording->events.count)
            event = recording->events.items[i];
        if (!cursor.failed && !us_metadata_rename(metadata, event, name, error))
            return false;
    }
    return true;
}

bool us_metadata_name_events(struct us_metadata *metadata, struct us_error *error)
{
    const struct us_recording *recording = metadata->recording;
    const struct us_feature *tracing = us_recording_feature(recording, US_FEATURE_TRACING_DATA);
    const struct us_feature *meta = us_recording_feature(recording, US_FEATURE_SIMPLEPERF_META);
    const struct us_feature *described = us_recording_feature(recording, US_FEATURE_EVENT_DESC);
    if ((tracing && !read_tracing_data(metadata, tracing->bytes)) ||
        (meta && !read_simpleperf_meta(metadata, meta->bytes)))
        return us_fail_memory(error);
    for (size_t i = 0; i < recording->events.count; i++) {
        struct us_event *event = recording->events.items[i];
        uint32_t index =
            us_map_get(&metadata->names_by_config, event->attr.type, event->attr.config);
        if (index == US_NONE)
            continue;
        const struct us_event_description *description = &metadata->names.items[index];
        event->name = description->name;
        if (description->format.size &&
            !us_event_take_format(event, description->format, &metadata->recording->arena))
            return us_fail_memory(error);
    }
    return !described || read_descriptions(metadata, described->bytes, error);
}
