#include "push/pyroscope.h"

#include "output/formats/proto_table.h"

#include <inttypes.h>

/* The field numbers of profile.proto, by message. */
enum { SAMPLE_TYPES = 1, SAMPLES, LOCATIONS = 4, FUNCTIONS, STRINGS };
enum { TIME = 9, DURATION, PERIOD_TYPE, PERIOD };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABELS };
enum { ID = 1, LOCATION_LINES = 4, FUNCTION_NAME = 2, FUNCTION_FILE = 4 };

#define SECOND UINT64_C(1000000000)

struct writer {
    const struct us_labelled *profile;
    struct us_sink *body, sample, path, outer, inner, text;
    struct us_strings strings;
    struct us_map sites, functions; /* that have been written */
};

/* Pyroscope refuses other characters in a name or a key, and ends a value at a comma or a brace. */
static void put_in_query(struct us_sink *query, const char *text, const char *allowed)
{
    for (; *text; text++) {
        bool plain = (*text >= '0' && *text <= '9') || ((*text | 32) >= 'a' && (*text | 32) <= 'z');
        if (plain || !strchr(allowed, *text))
            us_put_char(query, (char)(plain ? *text : '_'));
        else
            us_put_format(query, "%%%02X", (unsigned)*text);
    }
}

static void put_query_label(void *context, struct us_attribute attribute)
{
    struct us_sink *query = context;
    put_in_query(query, attribute.key, "");
    us_put(query, "%3D");
    put_in_query(query, attribute.value, "-./:@+ ");
    us_put(query, "%2C");
}

static void put_query(const struct us_labelled *profile, uint32_t service, struct us_sink *query)
{
    const char *name = profile->services.items[service].name;
    uint64_t start = profile->labelling.start, end = start + profile->labelling.duration;
    us_put(query, "name=");
    put_in_query(query, *name ? name : "_", "-.");
    us_put(query, "%7B");
    us_labelled_attributes(profile, service, put_query_label, query);
    if (!query->system_error)
        query->used -= strlen("%2C");
    us_put_format(query, "%%7D&from=%" PRIu64 "&until=%" PRIu64 "&format=pprof&spyName=unspool",
                  start / SECOND, (end + SECOND - 1) / SECOND);
}

static uint32_t string_index(struct writer *writer, const char *text)
{
    us_put_utf8(&writer->text, text);
    return us_proto_intern(&writer->strings, &writer->text);
}

/* Value types, labels and lines are each two numbers. */
static void put_pair(struct writer *writer, struct us_sink *sink, unsigned field, uint64_t first,
                     uint64_t second)
{
    us_proto_nonzero(&writer->inner, 1, first);
    us_proto_nonzero(&writer->inner, 2, second);
    us_proto_message(sink, field, &writer->inner);
}

static void put_texts(struct writer *writer, struct us_sink *sink, unsigned field,
                      const char *first, const char *second)
{
    uint32_t index = string_index(writer, first);
    put_pair(writer, sink, field, index, string_index(writer, second));
}

/* Ids count from one. Returns true if it is new. */
static bool find_id(struct writer *writer, struct us_map *ids, uint64_t first, uint64_t second,
                    uint32_t *id)
{
    uint32_t *known = us_map_at(ids, first, second);
    bool is_new = known && *known == US_NONE;
    if (is_new)
        *known = (uint32_t)ids->count;
    if (!known)
        writer->text.system_error = ENOMEM;
    *id = known ? *known : 0;
    return is_new;
}

static uint32_t location_id(struct writer *writer, uint32_t node)
{
    const struct us_calltree *tree = &writer->profile->tree;
    const struct us_call_site *site = us_calltree_site(tree, node);
    uint32_t name = us_calltree_function(tree, node)->name, function, location;
    if (find_id(writer, &writer->functions, name, site->file, &function)) {
        us_proto_number(&writer->outer, ID, function);
        us_proto_nonzero(&writer->outer, FUNCTION_NAME,
                         string_index(writer, us_labelled_function_name(writer->profile, node)));
        us_proto_nonzero(&writer->outer, FUNCTION_FILE,
                         string_index(writer, us_calltree_text(tree, site->file)));
        us_proto_message(writer->body, FUNCTIONS, &writer->outer);
    }
    if (find_id(writer, &writer->sites, function, site->line, &location)) {
        us_proto_number(&writer->outer, ID, location);
        put_pair(writer, &writer->outer, LOCATION_LINES, function, site->line);
        us_proto_message(writer->body, LOCATIONS, &writer->outer);
    }
    return location;
}

/* Each value of a label makes a series there, so the pid is left out. */
static void put_sample(struct writer *writer, const struct us_labelled_row *row)
{
    for (uint32_t node = row->leaf; node != US_TRIE_ROOT;
         node = writer->profile->tree.trie.nodes.items[node].parent)
        us_put_varint(&writer->path, location_id(writer, node));
    us_proto_message(&writer->sample, SAMPLE_LOCATIONS, &writer->path);
    us_put_varint(&writer->path, row->cost.samples);
    us_put_varint(&writer->path, row->cost.weight);
    us_proto_message(&writer->sample, SAMPLE_VALUES, &writer->path);
    put_texts(writer, &writer->sample, SAMPLE_LABELS, "process_executable_name", row->process);
    us_proto_message(writer->body, SAMPLES, &writer->sample);
}

bool us_put_pyroscope(const struct us_labelled *profile, size_t first, size_t count,
                      struct us_sink *query, struct us_sink *body)
{
    struct writer writer = {.profile = profile, .body = body};
    struct us_sink *sinks[] = {&writer.sample, &writer.path, &writer.outer, &writer.inner,
                               &writer.text};
    for (size_t i = 0; i < US_COUNT_OF(sinks); i++)
        us_sink_open_memory(sinks[i]);
    put_query(profile, profile->rows.items[first].service, query);
    struct us_measure measure = us_labelled_measure(profile, first, count);
    string_index(&writer, "");
    put_texts(&writer, body, SAMPLE_TYPES, "samples", "count");
    put_texts(&writer, body, SAMPLE_TYPES, measure.name, measure.unit);
    put_texts(&writer, body, PERIOD_TYPE, measure.name, measure.unit);
    us_proto_nonzero(body, PERIOD, measure.period);
    us_proto_nonzero(body, TIME, profile->labelling.start);
    us_proto_nonzero(body, DURATION, profile->labelling.duration);
    for (size_t i = first; i < first + count; i++)
        put_sample(&writer, &profile->rows.items[i]);
    us_proto_table(body, STRINGS, &writer.strings);
    bool ok = true;
    for (size_t i = 0; i < US_COUNT_OF(sinks); i++) {
        ok &= !sinks[i]->system_error;
        us_sink_discard(sinks[i]);
    }
    us_strings_free(&writer.strings);
    us_map_free(&writer.sites);
    us_map_free(&writer.functions);
    return ok;
}
