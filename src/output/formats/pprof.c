#include "output/formats/pprof.h"

#include "analysis/calltree.h"
#include "base/strings.h"
#include "output/escape.h"
#include "output/formats/gzip.h"
#include "output/formats/protobuf.h"
#include "output/units.h"
#include "profile/wait_rows.h"

/* The field numbers of profile.proto, by message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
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

struct mapping {
    const struct us_binary *mapping;
    bool has_lines;
};

struct writer {
    const struct us_tally *tally;
    /* A message is built in `outer`, and one nested in it in `inner`. */
    struct us_sink profile, outer, inner;
    struct us_strings strings;
    struct us_map function_ids, mapping_ids, wait_ids;
    US_VEC(struct mapping) mappings;
    /* By event: the index of its value in a sample, or zero if it has no samples. */
    uint32_t *columns, column_count;
    /* Locations are numbered on first use, which no number of jobs changes. */
    uint32_t *location_ids, broken_ids[US_END_COUNT], no_frames_id;
    uint32_t location_count, function_count;
    bool failed;
};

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
        us_proto_nonzero(&writer->inner, FUNCTION_ID, *id);
        us_proto_nonzero(&writer->inner, FUNCTION_NAME, name);
        us_proto_nonzero(&writer->inner, FUNCTION_SYSTEM_NAME, system_name);
        us_proto_nonzero(&writer->inner, FUNCTION_FILE, file);
        us_proto_message(&writer->profile, PROFILE_FUNCTION, &writer->inner);
    }
    return *id;
}

static uint32_t mapping_id(struct writer *writer, const struct us_binary *binary, bool has_lines)
{
    if (!binary)
        return 0;
    uint32_t *id = us_map_at(&writer->mapping_ids, (uintptr_t)binary, 0);
    if (id && *id == US_NONE && us_vec_push(&writer->mappings, (struct mapping){.mapping = binary}))
        *id = (uint32_t)writer->mappings.count;
    if (!id || *id == US_NONE) {
        writer->failed = true;
        return 0;
    }
    writer->mappings.items[*id - 1].has_lines |= has_lines;
    return *id;
}

static uint32_t put_location(struct writer *writer, const struct us_location *location)
{
    us_proto_nonzero(&writer->outer, LOCATION_ID, ++writer->location_count);
    us_proto_nonzero(&writer->outer, LOCATION_MAPPING,
                     mapping_id(writer, location->binary, location->lines[0].file));
    us_proto_nonzero(&writer->outer, LOCATION_ADDRESS,
                     location->binary || !location->lines[0].function ? us_location_site(location)
                                                                      : 0);
    for (uint32_t i = 0; i < location->line_count; i++) {
        char buffer[US_LABEL_SIZE];
        const struct us_line *line = &location->lines[i];
        uint32_t function = function_id(writer, us_line_label(location, line, buffer), line);
        us_proto_nonzero(&writer->inner, LINE_FUNCTION, function);
        us_proto_nonzero(&writer->inner, LINE_NUMBER, line->line);
        us_proto_message(&writer->outer, LOCATION_LINE, &writer->inner);
    }
    us_proto_message(&writer->profile, PROFILE_LOCATION, &writer->outer);
    return writer->location_count;
}

static uint32_t put_marker(struct writer *writer, const char *label)
{
    struct us_line line = {.function = label};
    return put_location(writer, &(struct us_location){.lines = &line, .line_count = 1});
}

/* The frame that ends the stack of a wait, as in a call tree. */
static uint32_t wait_id(struct writer *writer, const struct us_row *row)
{
    const struct us_tally *tally = writer->tally;
    uint32_t call = us_waiting_call(tally->nodes, row);
    uint32_t place = call == US_NONE ? US_NONE : tally->nodes.items[call].location;
    uint32_t *id = us_map_at(&writer->wait_ids, place, row->wait);
    writer->failed |= !id;
    if (!id || *id != US_NONE)
        return id ? *id : 0;
    struct us_location location =
        place == US_NONE ? (struct us_location){0} : tally->locations[place];
    const struct us_line *named = place == US_NONE ? NULL : us_waiting_line(&location, row->wait);
    char buffer[US_LABEL_SIZE];
    struct us_arena scratch = {0};
    struct us_line line = {
        .function = us_wait_label(&scratch, named ? us_line_label(&location, named, buffer) : NULL,
                                  row->wait),
        .file = named ? named->file : NULL,
        .line = named ? named->line : 0};
    location.lines = &line;
    location.line_count = 1;
    writer->failed |= !line.function;
    *id = put_location(writer, &location);
    us_arena_free(&scratch);
    return *id;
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
    if (row->node == US_NONE && !row->wait && !writer->no_frames_id)
        writer->no_frames_id = put_marker(writer, US_NO_FRAMES_LABEL);
    char label[US_LABEL_SIZE];
    if (us_end_is_broken(row->end) && !writer->broken_ids[row->end])
        writer->broken_ids[row->end] = put_marker(writer, us_broken_label(row->end, label));
}

static void put_label(struct writer *writer, const char *key, unsigned field, uint64_t value)
{
    us_proto_nonzero(&writer->inner, LABEL_KEY, string_index(writer, key));
    us_proto_nonzero(&writer->inner, field, value);
    us_proto_message(&writer->outer, SAMPLE_LABEL, &writer->inner);
}

static void put_sample(struct writer *writer, const struct us_row *row)
{
    const struct us_node *nodes = writer->tally->nodes.items;
    if (row->wait)
        us_put_varint(&writer->inner, wait_id(writer, row));
    for (uint32_t at = row->node; at != US_NONE; at = nodes[at].parent)
        us_put_varint(&writer->inner, writer->location_ids[nodes[at].location]);
    if (row->node == US_NONE && !row->wait)
        us_put_varint(&writer->inner, writer->no_frames_id);
    if (us_end_is_broken(row->end))
        us_put_varint(&writer->inner, writer->broken_ids[row->end]);
    us_proto_message(&writer->outer, SAMPLE_LOCATIONS, &writer->inner);

    us_put_varint(&writer->inner, row->event == writer->tally->event ? row->samples : 0);
    for (uint32_t column = 1; column < writer->column_count; column++)
        us_put_varint(&writer->inner, column == writer->columns[row->event] ? row->weight : 0);
    us_proto_message(&writer->outer, SAMPLE_VALUES, &writer->inner);

    const struct us_thread_label *thread = &writer->tally->threads.items[row->thread];
    if (thread->pid != US_NO_TASK) {
        put_label(writer, "pid", LABEL_NUMBER, thread->pid);
        put_label(writer, "tid", LABEL_NUMBER, thread->tid);
    }
    put_label(writer, "comm", LABEL_TEXT, string_index(writer, thread->comm));
    if (row->wait || us_event_is_wall_time(writer->tally->recording->events.items[row->event]))
        put_label(writer, "state", LABEL_TEXT, string_index(writer, us_wait_name(row->wait)));
    us_proto_message(&writer->profile, PROFILE_SAMPLE, &writer->outer);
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
    us_proto_nonzero(message, MAPPING_ID, index + 1);
    us_proto_nonzero(message, MAPPING_START, mapping->start);
    us_proto_nonzero(message, MAPPING_LIMIT, mapping->end);
    us_proto_nonzero(message, MAPPING_OFFSET, mapping->file_offset);
    us_proto_nonzero(message, MAPPING_FILE, string_index(writer, mapping->name));
    us_proto_nonzero(message, MAPPING_BUILD_ID,
                     string_index(writer, us_build_id_text(&id, id_text)));
    /* Always set, or pprof would name the addresses again from whatever file has that path. */
    us_proto_nonzero(message, MAPPING_HAS_FUNCTIONS, true);
    us_proto_nonzero(message, MAPPING_HAS_FILES, entry->has_lines);
    us_proto_nonzero(message, MAPPING_HAS_LINES, entry->has_lines);
    us_proto_nonzero(message, MAPPING_HAS_INLINES, entry->has_lines);
    us_proto_message(&writer->profile, PROFILE_MAPPING, message);
}

static void put_value_type(struct writer *writer, unsigned field, const char *type, bool time)
{
    us_proto_nonzero(&writer->outer, VALUE_TYPE, string_index(writer, type));
    us_proto_nonzero(&writer->outer, VALUE_UNIT,
                     string_index(writer, time ? "nanoseconds" : "count"));
    us_proto_message(&writer->profile, field, &writer->outer);
}

static void put_sample_types(struct writer *writer)
{
    const struct us_tally *tally = writer->tally;
    put_value_type(writer, PROFILE_SAMPLE_TYPE, "samples", false);
    writer->column_count = 1;
    for (size_t i = 0; i < tally->rows.count; i++)
        writer->columns[tally->rows.items[i].event] = 1;
    for (size_t i = 0; i < tally->recording->events.count; i++) {
        const struct us_event *event = tally->recording->events.items[i];
        if (!writer->columns[i])
            continue;
        writer->columns[i] = writer->column_count++;
        put_value_type(writer, PROFILE_SAMPLE_TYPE, event->name, us_event_counts_time(event));
    }
    if (writer->column_count == 1)
        put_value_type(writer, PROFILE_SAMPLE_TYPE, "events", false);
}

static void put_header(struct writer *writer)
{
    const struct us_tally *tally = writer->tally;
    const struct us_event *event = us_shown_event(tally);
    const char *name = event ? event->name : "events";
    string_index(writer, "");
    put_sample_types(writer);
    put_value_type(writer, PROFILE_PERIOD_TYPE, name, event && us_event_counts_time(event));
    us_proto_nonzero(&writer->profile, PROFILE_DEFAULT_TYPE, string_index(writer, name));
    if (!tally->recording->complete)
        us_proto_nonzero(&writer->profile, PROFILE_COMMENT,
                         string_index(writer, US_CUT_SHORT_LABEL));
    if (!event)
        return;
    /* The first sample stands for the time before it too. */
    uint64_t period = tally->weight / tally->samples;
    uint64_t lead = us_event_counts_time(event) ? period : us_event_interval(event);
    uint64_t start = tally->first_time > lead ? tally->first_time - lead : tally->first_time;
    us_proto_nonzero(&writer->profile, PROFILE_PERIOD, period);
    us_proto_nonzero(&writer->profile, PROFILE_TIME, us_time_of_day(tally->recording, start));
    us_proto_nonzero(&writer->profile, PROFILE_DURATION, tally->last_time - start);
}

static bool is_program(const struct us_binary *binary, const struct us_node *node)
{
    const char *suffix = binary ? strstr(us_short_path(binary->name), ".so") : NULL;
    return binary && !node->kernel && binary->object &&
           us_object_key(binary->object)->kind == US_OBJECT_FILE &&
           !(suffix && (!suffix[3] || suffix[3] == '.'));
}

/* pprof takes the first mapping for the main binary. Ours is the program that most stacks pass
 * through. */
static bool put_program_first(struct writer *writer)
{
    const struct us_tally *tally = writer->tally;
    struct us_map numbers = {0};
    US_VEC(uint64_t) samples = {0};
    const struct us_binary *best = NULL;
    uint64_t most = 0;
    bool counted = true;
    for (size_t i = 0; counted && i < tally->rows.count; i++) {
        const struct us_row *row = &tally->rows.items[i];
        const struct us_binary *program = NULL, *last = NULL;
        for (uint32_t at = row->node; at != US_NONE && !program;
             at = tally->nodes.items[at].parent) {
            const struct us_node *node = &tally->nodes.items[at];
            const struct us_binary *binary = tally->locations[node->location].binary;
            program = binary != last && is_program(binary, node) ? binary : NULL;
            last = binary;
        }
        uint32_t *number = us_map_at(&numbers, (uintptr_t)program, 0);
        if (number && *number == US_NONE && us_vec_push(&samples, 0))
            *number = (uint32_t)samples.count - 1;
        counted = number && *number != US_NONE;
        if (counted && program && (samples.items[*number] += row->samples) > most) {
            most = samples.items[*number];
            best = program;
        }
    }
    us_map_free(&numbers);
    us_vec_free(&samples);
    mapping_id(writer, best, false);
    return counted;
}

static bool put_profile(struct writer *writer)
{
    const struct us_tally *tally = writer->tally;
    bool *seen = put_program_first(writer) ? calloc(tally->nodes.count + 1, sizeof *seen) : NULL;
    if (!seen)
        return false;
    put_header(writer);
    for (size_t i = 0; i < tally->rows.count; i++) {
        put_locations(writer, &tally->rows.items[i], seen);
        put_sample(writer, &tally->rows.items[i]);
    }
    free(seen);
    for (size_t i = 0; i < writer->mappings.count; i++)
        put_mapping(writer, i);
    for (size_t i = 0; i < writer->strings.all.count; i++) {
        us_put_utf8(&writer->inner, writer->strings.all.items[i].text);
        us_proto_message(&writer->profile, PROFILE_STRING, &writer->inner);
    }
    return !writer->failed && !writer->profile.system_error && !writer->outer.system_error &&
           !writer->inner.system_error;
}

bool us_write_pprof(const struct us_tally *tally, struct us_sink *sink, struct us_error *error)
{
    struct writer writer = {.tally = tally};
    us_sink_open_memory(&writer.profile);
    us_sink_open_memory(&writer.outer);
    us_sink_open_memory(&writer.inner);
    writer.location_ids = calloc(tally->location_count + 1, sizeof *writer.location_ids);
    writer.columns = calloc(tally->recording->events.count + 1, sizeof *writer.columns);
    bool written = writer.location_ids && writer.columns && put_profile(&writer) &&
                   us_put_gzip(sink, &writer.profile);
    free(writer.columns);
    free(writer.location_ids);
    us_vec_free(&writer.mappings);
    us_map_free(&writer.mapping_ids);
    us_map_free(&writer.wait_ids);
    us_map_free(&writer.function_ids);
    us_strings_free(&writer.strings);
    us_sink_discard(&writer.inner);
    us_sink_discard(&writer.outer);
    us_sink_discard(&writer.profile);
    return written || us_fail_memory(error);
}
