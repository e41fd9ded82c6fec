#include "output/formats/otlp.h"

#include "output/formats/proto_table.h"

#include <sys/random.h>

/* The field numbers of profiles.proto and common.proto, by message. */
enum { DATA_RESOURCE_PROFILES = 1, DATA_DICTIONARY };
enum { MAPPINGS = 1, LOCATIONS, FUNCTIONS, LINKS, STRINGS, ATTRIBUTES, STACKS, TABLES_END };
enum { RESOURCE_PROFILES_RESOURCE = 1, RESOURCE_PROFILES_SCOPE_PROFILES };
enum { RESOURCE_ATTRIBUTES = 1 };
enum { SCOPE_PROFILES_SCOPE = 1, SCOPE_PROFILES_PROFILES };
enum { SCOPE_NAME = 1, SCOPE_VERSION };
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLES,
    PROFILE_TIME,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
    PROFILE_ID,
};
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_STACK = 1, SAMPLE_ATTRIBUTES = 2, SAMPLE_VALUES = 4 };
enum { SAMPLE_1_9_VALUES = 2, SAMPLE_1_9_ATTRIBUTES = 3 };
enum { MAPPING_FILE = 4, MAPPING_ATTRIBUTES };
enum { STACK_LOCATIONS = 1 };
enum { LOCATION_MAPPING = 1, LOCATION_LINES = 3, LOCATION_ATTRIBUTES };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_NAME = 1, FUNCTION_FILE = 3 };
enum { LINK_TRACE = 1, LINK_SPAN };
enum { PAIR_KEY = 1, PAIR_VALUE };
enum { ANY_TEXT = 1, ANY_INTEGER = 3 };

enum { WIRE_FIXED64 = 1, ID_SIZE = 16, SPAN_ID_SIZE = 8 };

/* Each kind of message is built in a sink of its own, so that any can nest in any other. */
enum {
    TEXT,
    ANY,
    PAIR,
    LIST,
    PLAIN,
    LINE,
    LOCATION,
    PATH,
    SAMPLE,
    PROFILE,
    SCOPE,
    RESOURCE,
    SINKS
};

struct writer {
    const struct us_labelled *profile;
    struct us_otlp_options options;
    struct us_sink sinks[SINKS];
    struct us_strings tables[TABLES_END];
    /* A location is a run of sites, and so a node of `runs`. */
    struct us_trie runs;
    struct us_map location_by_run;
    uint32_t *location_by_node; /* zero until it is needed */
    bool failed;
};

static uint32_t intern(struct writer *writer, unsigned table, unsigned sink)
{
    return us_proto_intern(&writer->tables[table], &writer->sinks[sink]);
}

static void nest(struct writer *writer, unsigned sink, unsigned field, unsigned inner)
{
    us_proto_message(&writer->sinks[sink], field, &writer->sinks[inner]);
}

static void put_number(struct writer *writer, unsigned sink, unsigned field, uint64_t value)
{
    us_proto_nonzero(&writer->sinks[sink], field, value);
}

static void put_text(struct writer *writer, unsigned sink, unsigned field, const char *text)
{
    us_put_utf8(&writer->sinks[TEXT], text);
    nest(writer, sink, field, TEXT);
}

static uint32_t string_index(struct writer *writer, const char *text)
{
    us_put_utf8(&writer->sinks[TEXT], text);
    return intern(writer, STRINGS, TEXT);
}

/* Adds an attribute to the list in LIST. Its value is `text`, or else `number`. */
static void list_attribute(struct writer *writer, const char *key, const char *text,
                           uint64_t number)
{
    put_number(writer, PAIR, PAIR_KEY, string_index(writer, key));
    if (text)
        put_text(writer, ANY, ANY_TEXT, text);
    else
        us_proto_number(&writer->sinks[ANY], ANY_INTEGER, number);
    nest(writer, PAIR, PAIR_VALUE, ANY);
    us_put_varint(&writer->sinks[LIST], intern(writer, ATTRIBUTES, PAIR));
}

static uint32_t mapping_index(struct writer *writer, const char *binary)
{
    put_number(writer, PLAIN, MAPPING_FILE, string_index(writer, binary));
    struct us_build_id id = us_labelled_build_id(writer->profile, binary);
    if (id.size) {
        char text[US_BUILD_ID_TEXT];
        list_attribute(writer, "process.executable.build_id.gnu", us_build_id_text(&id, text), 0);
        nest(writer, PLAIN, MAPPING_ATTRIBUTES, LIST);
    }
    return intern(writer, MAPPINGS, PLAIN);
}

static void put_line(struct writer *writer, uint32_t node)
{
    const struct us_calltree *tree = &writer->profile->tree;
    const struct us_call_site *site = us_calltree_site(tree, node);
    put_number(writer, PLAIN, FUNCTION_NAME,
               string_index(writer, us_labelled_function_name(writer->profile, node)));
    put_number(writer, PLAIN, FUNCTION_FILE,
               string_index(writer, us_calltree_text(tree, site->file)));
    put_number(writer, LINE, LINE_FUNCTION, intern(writer, FUNCTIONS, PLAIN));
    put_number(writer, LINE, LINE_NUMBER, site->line);
    nest(writer, LOCATION, LOCATION_LINES, LINE);
}

/* As OpenTelemetry's conventions name it; null where they have no name. */
static const char *frame_type(const struct us_calltree *tree,
                              const struct us_call_function *function)
{
    static const char *const types[US_LANGUAGE_COUNT] = {[US_LANGUAGE_PYTHON] = "cpython",
                                                         [US_LANGUAGE_JAVA] = "jvm",
                                                         [US_LANGUAGE_JAVASCRIPT] = "v8js"};
    if (!function->label || !function->binary)
        return NULL;
    if (function->kind != US_CALL_JIT)
        return function->kind == US_CALL_KERNEL ? "kernel" : "native";
    for (enum us_language language = 0; language < US_LANGUAGE_COUNT; language++)
        if (!strcmp(us_calltree_text(tree, function->binary), us_language_binary(language)))
            return types[language];
    return NULL;
}

/* Of the calls from `innermost` up to `physical`, which they were inlined into. */
static uint32_t make_location(struct writer *writer, uint32_t innermost, uint32_t physical)
{
    const struct us_calltree *tree = &writer->profile->tree;
    const struct us_call_function *function = us_calltree_function(tree, physical);
    put_number(writer, LOCATION, LOCATION_MAPPING,
               mapping_index(writer, us_calltree_text(tree, function->binary)));
    for (uint32_t node = innermost; node != physical; node = tree->trie.nodes.items[node].parent)
        put_line(writer, node);
    put_line(writer, physical);
    const char *type = frame_type(tree, function);
    if (type) {
        list_attribute(writer, "profile.frame.type", type, 0);
        nest(writer, LOCATION, LOCATION_ATTRIBUTES, LIST);
    }
    return intern(writer, LOCATIONS, LOCATION);
}

static uint32_t location_index(struct writer *writer, uint32_t innermost, uint32_t physical)
{
    const struct us_trie_node *nodes = writer->profile->tree.trie.nodes.items;
    uint32_t run = US_TRIE_ROOT;
    for (uint32_t node = innermost; node != nodes[physical].parent && run != US_NONE;
         node = nodes[node].parent)
        run = us_trie_child(&writer->runs, run, nodes[node].key);
    uint32_t *location = run == US_NONE ? NULL : us_map_at(&writer->location_by_run, run, 0);
    if (location && *location == US_NONE)
        *location = make_location(writer, innermost, physical);
    writer->failed |= !location;
    return location ? *location : 0;
}

static uint32_t stack_index(struct writer *writer, uint32_t leaf)
{
    const struct us_calltree *tree = &writer->profile->tree;
    const struct us_trie_node *nodes = tree->trie.nodes.items;
    for (uint32_t node = leaf; node != US_TRIE_ROOT;) {
        uint32_t physical = node;
        while (us_calltree_site(tree, physical)->inlined && nodes[physical].parent != US_TRIE_ROOT)
            physical = nodes[physical].parent;
        if (!writer->location_by_node[node])
            writer->location_by_node[node] = location_index(writer, node, physical);
        us_put_varint(&writer->sinks[PATH], writer->location_by_node[node]);
        node = nodes[physical].parent;
    }
    nest(writer, PLAIN, STACK_LOCATIONS, PATH);
    return intern(writer, STACKS, PLAIN);
}

static void put_sample(struct writer *writer, const struct us_labelled_row *row, uint64_t value)
{
    bool old = writer->options.version_1_9;
    put_number(writer, SAMPLE, SAMPLE_STACK, stack_index(writer, row->leaf));
    if (row->pid != US_NO_TASK)
        list_attribute(writer, "process.pid", NULL, row->pid);
    list_attribute(writer, "process.executable.name", row->process, 0);
    list_attribute(writer, "thread.name", row->thread, 0);
    nest(writer, SAMPLE, old ? SAMPLE_1_9_ATTRIBUTES : SAMPLE_ATTRIBUTES, LIST);
    us_put_varint(&writer->sinks[LIST], value);
    nest(writer, SAMPLE, old ? SAMPLE_1_9_VALUES : SAMPLE_VALUES, LIST);
    nest(writer, PROFILE, PROFILE_SAMPLES, SAMPLE);
}

static void put_value_type(struct writer *writer, unsigned field, const char *type,
                           const char *unit)
{
    put_number(writer, PLAIN, VALUE_TYPE, string_index(writer, type));
    put_number(writer, PLAIN, VALUE_UNIT, string_index(writer, unit));
    nest(writer, PROFILE, field, PLAIN);
}

/* Stores know a CPU profile by counts of samples whose period is in nanoseconds of "cpu". */
static void put_profile(struct writer *writer, size_t first, size_t count)
{
    const struct us_labelled *profile = writer->profile;
    struct us_sink *out = &writer->sinks[PROFILE];
    struct us_measure measure = us_labelled_measure(profile, first, count);
    bool counts = measure.is_steady_cpu_time;
    put_value_type(writer, PROFILE_SAMPLE_TYPE, counts ? "samples" : measure.name,
                   counts ? "count" : measure.unit);
    for (const struct us_labelled_row *row = profile->rows.items + first; count--; row++)
        put_sample(writer, row, counts ? row->cost.samples : row->cost.weight);
    us_put_varint(out, PROFILE_TIME << 3 | WIRE_FIXED64);
    for (unsigned shift = 0; shift < 64; shift += 8)
        us_put_char(out, (char)(profile->labelling.start >> shift));
    put_number(writer, PROFILE, PROFILE_DURATION, profile->labelling.duration);
    put_value_type(writer, PROFILE_PERIOD_TYPE, measure.name, measure.unit);
    put_number(writer, PROFILE, PROFILE_PERIOD, measure.period);
    uint8_t id[ID_SIZE];
    if (writer->options.with_ids && getrandom(id, sizeof id, GRND_NONBLOCK) == sizeof id)
        us_proto_bytes(out, PROFILE_ID, id, sizeof id);
    nest(writer, SCOPE, SCOPE_PROFILES_PROFILES, PROFILE);
}

static void put_resource_attribute(void *context, struct us_attribute attribute)
{
    put_text(context, PAIR, PAIR_KEY, attribute.key);
    put_text(context, ANY, ANY_TEXT, attribute.value);
    nest(context, PAIR, PAIR_VALUE, ANY);
    nest(context, PLAIN, RESOURCE_ATTRIBUTES, PAIR);
}

static void put_resource(struct writer *writer, size_t first, size_t count)
{
    us_labelled_attributes(writer->profile, writer->profile->rows.items[first].service,
                           put_resource_attribute, writer);
    nest(writer, RESOURCE, RESOURCE_PROFILES_RESOURCE, PLAIN);
    put_text(writer, PLAIN, SCOPE_NAME, "unspool");
    put_text(writer, PLAIN, SCOPE_VERSION, UNSPOOL_VERSION_TEXT);
    nest(writer, SCOPE, SCOPE_PROFILES_SCOPE, PLAIN);
    for (size_t run; count; first += run, count -= run) {
        run = us_labelled_run(writer->profile, first, count, true);
        put_profile(writer, first, run);
    }
    nest(writer, RESOURCE, RESOURCE_PROFILES_SCOPE_PROFILES, SCOPE);
}

/* Entry 0 of each table stands for none. */
static void start_tables(struct writer *writer)
{
    static const uint8_t zeros[ID_SIZE];
    us_proto_bytes(&writer->sinks[PLAIN], LINK_TRACE, zeros, ID_SIZE);
    us_proto_bytes(&writer->sinks[PLAIN], LINK_SPAN, zeros, SPAN_ID_SIZE);
    intern(writer, LINKS, PLAIN);
    for (unsigned table = MAPPINGS; table < TABLES_END; table++)
        if (table != LINKS)
            intern(writer, table, PLAIN);
}

bool us_put_otlp(const struct us_labelled *profile, size_t first, size_t count,
                 struct us_otlp_options options, struct us_sink *sink)
{
    struct writer writer = {.profile = profile, .options = options};
    for (unsigned i = 0; i < SINKS; i++)
        us_sink_open_memory(&writer.sinks[i]);
    start_tables(&writer);
    writer.location_by_node = calloc(profile->tree.trie.nodes.count, sizeof(uint32_t));
    writer.failed = !us_trie_init(&writer.runs) || !writer.location_by_node;
    for (size_t run; count && !writer.failed; first += run, count -= run) {
        run = us_labelled_run(profile, first, count, false);
        put_resource(&writer, first, run);
        us_proto_message(sink, DATA_RESOURCE_PROFILES, &writer.sinks[RESOURCE]);
    }
    for (unsigned table = MAPPINGS; table < TABLES_END; table++) {
        us_proto_table(&writer.sinks[PLAIN], table, &writer.tables[table]);
        us_strings_free(&writer.tables[table]);
    }
    us_proto_message(sink, DATA_DICTIONARY, &writer.sinks[PLAIN]);
    for (unsigned i = 0; i < SINKS; i++) {
        writer.failed |= writer.sinks[i].system_error != 0;
        us_sink_discard(&writer.sinks[i]);
    }
    free(writer.location_by_node);
    us_map_free(&writer.location_by_run);
    us_trie_free(&writer.runs);
    return !writer.failed;
}

static bool write_tally(const struct us_tally *tally, struct us_otlp_options options,
                        struct us_sink *sink, struct us_error *error)
{
    const struct us_recording *recording = tally->recording;
    struct us_labelling labelling = {.duration = tally->last_time - tally->first_time};
    if (recording->wall_offset)
        labelling.start = tally->first_time + recording->wall_offset;
    else if (recording->written > labelling.duration)
        labelling.start = recording->written - labelling.duration;
    struct us_labelled profile;
    bool written = us_labelled_build(&profile, tally, labelling) &&
                   us_put_otlp(&profile, 0, profile.rows.count, options, sink);
    us_labelled_free(&profile);
    return written || us_fail_memory(error);
}

bool us_write_otlp(const struct us_tally *tally, struct us_sink *sink, struct us_error *error)
{
    return write_tally(tally, (struct us_otlp_options){0}, sink, error);
}

bool us_write_otlp_1_9(const struct us_tally *tally, struct us_sink *sink, struct us_error *error)
{
    return write_tally(tally, (struct us_otlp_options){.version_1_9 = true}, sink, error);
}
