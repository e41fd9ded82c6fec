#include "output/formats/pprof.h"

#include "analysis/calltree.h"
#include "base/strings.h"
#include "output/escape.h"
#include "output/formats/varint.h"
#include "output/units.h"

#include <libdeflate.h>

/* The field numbers of profile.proto, by message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
};
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_FILE,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINES,
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };

enum { WIRE_VARINT = 0, WIRE_BYTES = 2, GZIP_LEVEL = 1 };

struct mapping {
    const struct us_binary *mapping;
    bool has_lines;
};

struct writer {
    const struct us_tally *tally;
    /* A message is built in `outer`, and one nested in it in `inner`. */
    struct us_sink profile, outer, inner;
    struct us_strings strings;
    struct us_map function_ids, mapping_ids;
    US_VEC(struct mapping) mappings;
    /* Locations are numbered on first use, so those of other events are left out. */
    uint32_t *location_ids, broken_ids[US_END_COUNT], no_frames_id;
    uint32_t location_count, function_count;
    bool failed;
};

static void put_number(struct us_sink *sink, unsigned field, uint64_t value)
{
    if (!value)
        return;
    us_put_varint(sink, field << 3 | WIRE_VARINT);
    us_put_varint(sink, value);
}

/* Moves the bytes of `message` into a field of `sink`. */
static void put_message(struct us_sink *sink, unsigned field, struct us_sink *message)
{
    us_put_varint(sink, field << 3 | WIRE_BYTES);
    us_put_varint(sink, message->used);
    if (message->used)
        us_put_bytes(sink, message->buffer, message->used);
    message->used = 0;
}

static uint32_t string_index(struct writer *writer, const char *text)
{
    if (!text)
        return 0;
    uint32_t index = us_strings_number(&writer->strings, text, strlen(text));
    writer->failed |= index == US_NONE;
    return index;
}

/* Uses `inner`, which must be empty. */
static uint32_t function_id(struct writer *writer, const char *label, const struct us_line *line)
{
    uint32_t name = string_index(writer, label);
    /* pprof rewrites a name that equals its system name, taking it for a mangled one. */
    uint32_t system_name = line->mangled && strcmp(line->mangled, label) != 0
                               ? string_index(writer, line->mangled)
                               : 0;
    uint32_t file = string_index(writer, line->file);
    uint32_t *id = us_map_at(&writer->function_ids, (uint64_t)name << 32 | system_name, file);
    if (!id) {
        writer->failed = true;
        return 0;
    }
    if (*id == US_NONE) {
        *id = ++writer->function_count;
        put_number(&writer->inner, FUNCTION_ID, *id);
        put_number(&writer->inner, FUNCTION_NAME, name);
        put_number(&writer->inner, FUNCTION_SYSTEM_NAME, system_name);
        put_number(&writer->inner, FUNCTION_FILE, file);
        put_message(&writer->profile, PROFILE_FUNCTION, &writer->inner);
    }
    return *id;
}

static uint32_t mapping_id(struct writer *writer, const struct us_location *location)
{
    if (!location->binary)
        return 0;
    uint32_t *id = us_map_at(&writer->mapping_ids, (uintptr_t)location->binary, 0);
    if (id && *id == US_NONE &&
        us_vec_push(&writer->mappings, (struct mapping){.mapping = location->binary}))
        *id = (uint32_t)writer->mappings.count;
    if (!id || *id == US_NONE) {
        writer->failed = true;
        return 0;
    }
    writer->mappings.items[*id - 1].has_lines |= location->lines[0].file != NULL;
    return *id;
}

static uint32_t put_location(struct writer *writer, const struct us_location *location)
{
    put_number(&writer->outer, LOCATION_ID, ++writer->location_count);
    put_number(&writer->outer, LOCATION_MAPPING, mapping_id(writer, location));
    put_number(&writer->outer, LOCATION_ADDRESS, us_location_site(location));
    for (uint32_t i = 0; i < location->line_count; i++) {
        char buffer[US_LABEL_SIZE];
        const struct us_line *line = &location->lines[i];
        uint32_t function = function_id(writer, us_line_label(location, line, buffer), line);
        put_number(&writer->inner, LINE_FUNCTION, function);
        put_number(&writer->inner, LINE_NUMBER, line->line);
        put_message(&writer->outer, LOCATION_LINE, &writer->inner);
    }
    put_message(&writer->profile, PROFILE_LOCATION, &writer->outer);
    return writer->location_count;
}

static uint32_t put_marker(struct writer *writer, const char *label)
{
    struct us_line line = {.function = label};
    return put_location(writer, &(struct us_location){.lines = &line, .line_count = 1});
}

static void put_locations(struct writer *writer, const struct us_row *row, bool *seen)
{
    const struct us_tally *tally = writer->tally;
    for (uint32_t at = row->node; at != US_NONE && !seen[at]; at = tally->nodes.items[at].parent) {
        seen[at] = true;
        uint32_t location = tally->nodes.items[at].location;
        if (!writer->location_ids[location])
            writer->location_ids[location] = put_location(writer, &tally->locations[location]);
    }
    if (row->node == US_NONE && !writer->no_frames_id)
        writer->no_frames_id = put_marker(writer, US_NO_FRAMES_LABEL);
    char label[US_LABEL_SIZE];
    if (us_end_is_broken(row->end) && !writer->broken_ids[row->end])
        writer->broken_ids[row->end] = put_marker(writer, us_broken_label(row->end, label));
}

static void put_label(struct writer *writer, const char *key, unsigned field, uint64_t value)
{
    put_number(&writer->inner, LABEL_KEY, string_index(writer, key));
    put_number(&writer->inner, field, value);
    put_message(&writer->outer, SAMPLE_LABEL, &writer->inner);
}

static void put_sample(struct writer *writer, const struct us_row *row)
{
    const struct us_node *nodes = writer->tally->nodes.items;
    for (uint32_t at = row->node; at != US_NONE; at = nodes[at].parent)
        us_put_varint(&writer->inner, writer->location_ids[nodes[at].location]);
    if (row->node == US_NONE)
        us_put_varint(&writer->inner, writer->no_frames_id);
    if (us_end_is_broken(row->end))
        us_put_varint(&writer->inner, writer->broken_ids[row->end]);
    put_message(&writer->outer, SAMPLE_LOCATIONS, &writer->inner);

    us_put_varint(&writer->inner, row->samples);
    us_put_varint(&writer->inner, row->weight);
    put_message(&writer->outer, SAMPLE_VALUES, &writer->inner);

    const struct us_thread_label *thread = &writer->tally->threads.items[row->thread];
    if (thread->pid != US_NO_TASK) {
        put_label(writer, "pid", LABEL_NUMBER, thread->pid);
        put_label(writer, "tid", LABEL_NUMBER, thread->tid);
    }
    put_label(writer, "comm", LABEL_TEXT, string_index(writer, thread->comm));
    put_message(&writer->profile, PROFILE_SAMPLE, &writer->outer);
}

static void put_mapping(struct writer *writer, size_t index)
{
    const struct mapping *entry = &writer->mappings.items[index];
    const struct us_binary *mapping = entry->mapping;
    struct us_build_id id = {0};
    if (mapping->object)
        id = us_object_build_id(mapping->object);
    char id_text[US_BUILD_ID_TEXT];
    struct us_sink *message = &writer->outer;
    put_number(message, MAPPING_ID, index + 1);
    put_number(message, MAPPING_START, mapping->start);
    put_number(message, MAPPING_LIMIT, mapping->end);
    put_number(message, MAPPING_OFFSET, mapping->file_offset);
    put_number(message, MAPPING_FILE, string_index(writer, mapping->name));
    put_number(message, MAPPING_BUILD_ID, string_index(writer, us_build_id_text(&id, id_text)));
    /* Always set, or pprof would name the addresses again from whatever file has that path. */
    put_number(message, MAPPING_HAS_FUNCTIONS, true);
    put_number(message, MAPPING_HAS_FILES, entry->has_lines);
    put_number(message, MAPPING_HAS_LINES, entry->has_lines);
    put_number(message, MAPPING_HAS_INLINES, entry->has_lines);
    put_message(&writer->profile, PROFILE_MAPPING, message);
}

static void put_value_type(struct writer *writer, unsigned field, const char *type, bool time)
{
    put_number(&writer->outer, VALUE_TYPE, string_index(writer, type));
    put_number(&writer->outer, VALUE_UNIT, string_index(writer, time ? "nanoseconds" : "count"));
    put_message(&writer->profile, field, &writer->outer);
}

static void put_header(struct writer *writer)
{
    const struct us_tally *tally = writer->tally;
    const struct us_event *event = us_shown_event(tally);
    const char *name = event ? event->name : "events";
    bool time = event && us_event_counts_time(event);
    string_index(writer, "");
    put_value_type(writer, PROFILE_SAMPLE_TYPE, "samples", false);
    put_value_type(writer, PROFILE_SAMPLE_TYPE, name, time);
    put_value_type(writer, PROFILE_PERIOD_TYPE, name, time);
    if (tally->samples) {
        put_number(&writer->profile, PROFILE_PERIOD, tally->weight / tally->samples);
        put_number(&writer->profile, PROFILE_DURATION, tally->last_time - tally->first_time);
    }
}

static bool put_profile(struct writer *writer)
{
    const struct us_tally *tally = writer->tally;
    bool *seen = calloc(tally->nodes.count + 1, sizeof *seen);
    if (!seen)
        return false;
    put_header(writer);
    for (size_t i = 0; i < tally->rows.count; i++) {
        const struct us_row *row = &tally->rows.items[i];
        if (row->event == tally->event) {
            put_locations(writer, row, seen);
            put_sample(writer, row);
        }
    }
    free(seen);
    for (size_t i = 0; i < writer->mappings.count; i++)
        put_mapping(writer, i);
    for (size_t i = 0; i < writer->strings.all.count; i++) {
        us_put_utf8(&writer->inner, writer->strings.all.items[i].text);
        put_message(&writer->profile, PROFILE_STRING, &writer->inner);
    }
    return !writer->failed && !writer->profile.system_error && !writer->outer.system_error &&
           !writer->inner.system_error;
}

static bool put_gzip(struct us_sink *sink, const void *bytes, size_t size)
{
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
    if (!compressor)
        return false;
    size_t room = libdeflate_gzip_compress_bound(compressor, size);
    char *packed = malloc(room);
    size_t used = packed ? libdeflate_gzip_compress(compressor, bytes, size, packed, room) : 0;
    if (used)
        us_put_bytes(sink, packed, used);
    free(packed);
    libdeflate_free_compressor(compressor);
    return used != 0;
}

bool us_write_pprof(const struct us_tally *tally, struct us_sink *sink, struct us_error *error)
{
    struct writer writer = {.tally = tally};
    us_sink_open_memory(&writer.profile);
    us_sink_open_memory(&writer.outer);
    us_sink_open_memory(&writer.inner);
    writer.location_ids = calloc(tally->location_count + 1, sizeof *writer.location_ids);
    bool written = writer.location_ids && put_profile(&writer) &&
                   put_gzip(sink, writer.profile.buffer, writer.profile.used);
    free(writer.location_ids);
    us_vec_free(&writer.mappings);
    us_map_free(&writer.mapping_ids);
    us_map_free(&writer.function_ids);
    us_strings_free(&writer.strings);
    us_sink_discard(&writer.inner);
    us_sink_discard(&writer.outer);
    us_sink_discard(&writer.profile);
    return written || us_fail_memory(error);
}
