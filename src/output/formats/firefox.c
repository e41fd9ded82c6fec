/* Version 60 is the first whose threads share their tables; the profiler upgrades it as it loads.
 * A table is an object of columns. Ours are the call tree's: a stack is a node, a frame is a site,
 * and resources and sources are numbered as the strings are. */
#include "output/formats/firefox.h"

#include "analysis/moments.h"
#include "output/escape.h"
#include "output/units.h"

#include <inttypes.h>

enum { MILLISECOND = 1000000 };
enum category { OTHER, USER, KERNEL, GENERATED, BROKEN };

struct writer {
    struct us_sink *sink;
    struct us_moments moments;
    struct us_lanes lanes;
    /* Binaries and files: the strings that are such, and their numbers by string. */
    struct table {
        US_VEC(uint32_t) strings;
        uint32_t *numbers_plus_one;
    } binaries, files;
    uint32_t *function_files;
    uint32_t *order; /* of the moments, lane by lane */
    size_t *ends;    /* of each lane in `order` */
    uint64_t unit;   /* the weight that the profiler shows as one */
};

/* Puts a column whose cells are `cell`, in which `i` is the row. */
#define PUT_COLUMN(sink, name, count, cell)                                                        \
    do {                                                                                           \
        us_put(sink, ",\"" name "\":[");                                                           \
        for (size_t i = 0; i < (count); i++) {                                                     \
            us_put_bytes(sink, ",", i != 0);                                                       \
            (cell);                                                                                \
        }                                                                                          \
        us_put_char(sink, ']');                                                                    \
    } while (0)

static void put_constant(struct us_sink *sink, const char *name, size_t count, const char *cell)
{
    us_put_format(sink, ",\"%s\":[", name);
    for (size_t i = 0; i < count; i++) {
        us_put_bytes(sink, ",", i != 0);
        us_put(sink, cell);
    }
    us_put_char(sink, ']');
}

static void begin_table(struct us_sink *sink, const char *name, size_t count)
{
    us_put_format(sink, ",\n\"%s\":{\"length\":%zu", name, count);
}

/* `number` counts from one, and zero stands for `none`. */
static void put_index(struct us_sink *sink, uint32_t number, const char *none)
{
    if (number)
        us_put_decimal(sink, number - 1);
    else
        us_put(sink, none);
}

/* To six places, and whatever the locale. */
static void put_ratio(struct us_sink *sink, uint64_t number, uint64_t unit)
{
    uint64_t millionths = (uint64_t)((double)(number % unit) * 1e6 / (double)unit + 1e-3);
    us_put_decimal(sink, number / unit);
    char digits[] = ".000000";
    for (size_t i = sizeof digits - 2; i && millionths; i--, millionths /= 10)
        digits[i] = (char)('0' + millionths % 10);
    if (number % unit)
        us_put(sink, digits);
}

static bool enlist(struct table *table, uint32_t string)
{
    if (!string || table->numbers_plus_one[string])
        return true;
    table->numbers_plus_one[string] = (uint32_t)table->strings.count + 1;
    return us_vec_push(&table->strings, string);
}

static bool index_code(struct writer *writer)
{
    const struct us_calltree *tree = &writer->moments.tree;
    writer->binaries.numbers_plus_one = calloc(tree->strings.all.count, sizeof(uint32_t));
    writer->files.numbers_plus_one = calloc(tree->strings.all.count, sizeof(uint32_t));
    writer->function_files = calloc(tree->functions.count + 1, sizeof(uint32_t));
    bool indexed = writer->binaries.numbers_plus_one && writer->files.numbers_plus_one &&
                   writer->function_files;
    for (size_t i = 0; indexed && i < tree->sites.count; i++) {
        const struct us_call_site *site = &tree->sites.items[i];
        uint32_t *file = &writer->function_files[site->function];
        *file = *file ? *file : site->file;
        indexed = enlist(&writer->binaries, tree->functions.items[site->function].binary) &&
                  enlist(&writer->files, *file);
    }
    return indexed;
}

static uint32_t lane_of(const struct writer *writer, size_t moment)
{
    const struct us_tally *tally = writer->moments.tally;
    const struct us_row *row = &tally->rows.items[tally->timeline.items[moment].row];
    return row->event == tally->event ? writer->lanes.of_thread[row->thread] : US_NONE;
}

static bool sort_by_lane(struct writer *writer)
{
    size_t count = writer->moments.tally->timeline.count;
    size_t *ends = writer->ends = calloc(writer->lanes.threads.count + 2, sizeof *ends);
    writer->order = calloc(count + 1, sizeof *writer->order);
    if (!ends || !writer->order)
        return false;
    for (size_t i = 0; i < count; i++)
        if (lane_of(writer, i) != US_NONE)
            ends[lane_of(writer, i) + 1]++;
    for (size_t lane = 0; lane < writer->lanes.threads.count; lane++)
        ends[lane + 1] += ends[lane];
    for (size_t i = 0; i < count; i++)
        if (lane_of(writer, i) != US_NONE)
            writer->order[ends[lane_of(writer, i)]++] = (uint32_t)i;
    return true;
}

static enum category category_of(const struct us_calltree *tree, size_t site)
{
    switch (tree->functions.items[tree->sites.items[site].function].kind) {
    case US_CALL_USER:
        return USER;
    case US_CALL_KERNEL:
        return KERNEL;
    case US_CALL_THREAD:
        return OTHER;
    case US_CALL_BROKEN:
        return BROKEN;
    default:
        return GENERATED;
    }
}

/* The profiler knows one file for each function, so a line of another is left out. */
static void put_line(const struct writer *writer, const struct us_call_site *site)
{
    bool known = site->line && site->file == writer->function_files[site->function];
    put_index(writer->sink, known ? site->line + 1 : 0, "null");
}

static void put_stacks_and_frames(const struct writer *writer)
{
    struct us_sink *sink = writer->sink;
    const struct us_calltree *tree = &writer->moments.tree;
    const struct us_trie_node *stacks = tree->trie.nodes.items + 1;
    size_t count = tree->trie.nodes.count - 1;
    begin_table(sink, "stackTable", count);
    PUT_COLUMN(sink, "frame", count, us_put_decimal(sink, stacks[i].key));
    PUT_COLUMN(sink, "prefix", count, put_index(sink, stacks[i].parent, "null"));
    us_put_char(sink, '}');

    const struct us_call_site *sites = tree->sites.items;
    count = tree->sites.count;
    begin_table(sink, "frameTable", count);
    PUT_COLUMN(sink, "func", count, us_put_decimal(sink, sites[i].function));
    PUT_COLUMN(sink, "category", count, us_put_decimal(sink, category_of(tree, i)));
    PUT_COLUMN(sink, "inlineDepth", count, us_put_decimal(sink, sites[i].inlined));
    PUT_COLUMN(sink, "line", count, put_line(writer, &sites[i]));
    put_constant(sink, "address", count, "-1");
    put_constant(sink, "subcategory", count, "0");
    put_constant(sink, "innerWindowID", count, "0");
    put_constant(sink, "nativeSymbol", count, "null");
    put_constant(sink, "column", count, "null");
    us_put_char(sink, '}');
}

static void put_functions(const struct writer *writer)
{
    struct us_sink *sink = writer->sink;
    const struct us_call_function *functions = writer->moments.tree.functions.items;
    const uint32_t *binaries = writer->binaries.numbers_plus_one;
    const uint32_t *files = writer->files.numbers_plus_one;
    size_t count = writer->moments.tree.functions.count;
    begin_table(sink, "funcTable", count);
    PUT_COLUMN(sink, "name", count, us_put_decimal(sink, functions[i].name));
    PUT_COLUMN(sink, "resource", count, put_index(sink, binaries[functions[i].binary], "-1"));
    PUT_COLUMN(sink, "source", count, put_index(sink, files[writer->function_files[i]], "null"));
    put_constant(sink, "isJS", count, "false");
    put_constant(sink, "relevantForJS", count, "false");
    put_constant(sink, "lineNumber", count, "null");
    put_constant(sink, "columnNumber", count, "null");
    us_put_char(sink, '}');
}

static void put_library(struct us_sink *sink, const char *path)
{
    static const char *const keys[] = {
        "{\"name\":", ",\"debugName\":", ",\"path\":", ",\"debugPath\":"};
    for (size_t i = 0; i < US_COUNT_OF(keys); i++) {
        us_put(sink, keys[i]);
        us_put_json(sink, i < 2 ? us_short_path(path) : path);
    }
    us_put(sink, ",\"arch\":\"\",\"breakpadId\":\"\",\"codeId\":null}");
}

static void put_shared(const struct writer *writer)
{
    struct us_sink *sink = writer->sink;
    const struct us_calltree *tree = &writer->moments.tree;
    const uint32_t *binaries = writer->binaries.strings.items;
    size_t count = writer->binaries.strings.count;
    PUT_COLUMN(sink, "libs", count, put_library(sink, us_calltree_text(tree, binaries[i])));
    us_put(sink, ",\n\"shared\":{\"nativeSymbols\":{\"length\":0,\"libIndex\":[],\"address\":[],"
                 "\"name\":[],\"functionSize\":[]}");
    begin_table(sink, "resourceTable", count);
    PUT_COLUMN(sink, "lib", count, us_put_decimal(sink, i));
    PUT_COLUMN(sink, "name", count, us_put_decimal(sink, binaries[i]));
    put_constant(sink, "type", count, "1");
    put_constant(sink, "host", count, "null");
    us_put_char(sink, '}');
    count = writer->files.strings.count;
    begin_table(sink, "sources", count);
    PUT_COLUMN(sink, "filename", count, us_put_decimal(sink, writer->files.strings.items[i]));
    put_constant(sink, "id", count, "null");
    us_put_char(sink, '}');
    put_functions(writer);
    put_stacks_and_frames(writer);
    PUT_COLUMN(sink, "stringArray", tree->strings.all.count,
               us_put_json(sink, tree->strings.all.items[i].text));
    us_put_char(sink, '}');
}

static void put_start(const struct writer *writer, const struct us_moment *moment)
{
    uint64_t start = us_moment_start(&writer->moments, moment), origin = writer->moments.origin;
    put_ratio(writer->sink, start > origin ? start - origin : 0, MILLISECOND);
}

static void put_thread(const struct writer *writer, size_t lane)
{
    struct us_sink *sink = writer->sink;
    const struct us_thread_label *thread = &writer->lanes.threads.items[lane];
    us_put(sink, "\n{\"name\":");
    us_put_json(sink, thread->comm);
    us_put(sink, ",\"processName\":");
    us_put_json(sink, us_lanes_process_name(&writer->lanes, lane));
    us_put_format(
        sink,
        ",\"pid\":\"%" PRId32 "\",\"tid\":%" PRId32 ",\"isMainThread\":%s,"
        "\"processType\":\"default\",\"processStartupTime\":0,\"processShutdownTime\":null,"
        "\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":[],"
        "\"markers\":{\"length\":0,\"name\":[],\"category\":[],\"data\":[],\"phase\":[],"
        "\"startTime\":[],\"endTime\":[]}",
        (int32_t)thread->pid, (int32_t)thread->tid, thread->pid == thread->tid ? "true" : "false");
    size_t first = lane ? writer->ends[lane - 1] : 0, count = writer->ends[lane] - first;
    const struct us_moment *all = writer->moments.tally->timeline.items;
    const uint32_t *order = writer->order + first, *leaves = writer->moments.leaves;
    begin_table(sink, "samples", count);
    PUT_COLUMN(sink, "stack", count, put_index(sink, leaves[all[order[i]].row], "null"));
    PUT_COLUMN(sink, "time", count, put_start(writer, &all[order[i]]));
    PUT_COLUMN(sink, "weight", count, put_ratio(sink, all[order[i]].weight, writer->unit));
    us_put_format(sink, ",\"weightType\":\"%s\"}}",
                  writer->moments.spans ? "tracing-ms" : "samples");
}

static void put_meta(const struct writer *writer)
{
    struct us_sink *sink = writer->sink;
    const struct us_recording *recording = writer->moments.tally->recording;
    const struct us_event *event = writer->moments.event;
    uint64_t interval = event ? us_event_interval(event) : 0;
    us_put(sink, "{\"meta\":{\"version\":32,\"preprocessedProfileVersion\":60,\"processType\":0,"
                 "\"stackwalk\":1,\"symbolicated\":true,\"symbolicationNotSupported\":true,"
                 "\"usesOnlyOneStackType\":true,\"sourceCodeIsNotOnSearchfox\":true,"
                 "\"importedFrom\":\"unspool\",\"markerSchema\":[],\"categories\":[");
    static const char *const categories[][2] = {[OTHER] = {"Other", "grey"},
                                                [USER] = {"User", "yellow"},
                                                [KERNEL] = {"Kernel", "blue"},
                                                [GENERATED] = {"Runtime", "green"},
                                                [BROKEN] = {"Broken", "red"}};
    for (size_t i = 0; i < US_COUNT_OF(categories); i++)
        us_put_format(sink, "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
                      i ? "," : "", categories[i][0], categories[i][1]);
    char title[512];
    snprintf(title, sizeof title, "%.200s: %.200s%s", us_short_path(recording->name),
             event ? event->name : "no samples", recording->complete ? "" : " " US_CUT_SHORT_LABEL);
    us_put(sink, "],\"product\":");
    us_put_json(sink, title);
    us_put(sink, ",\"interval\":");
    put_ratio(sink, interval ? interval : MILLISECOND, MILLISECOND);
    us_put(sink, ",\"startTime\":");
    put_ratio(sink, us_time_of_day(recording, writer->moments.origin), MILLISECOND);
    us_put_char(sink, '}');
}

/* A usual sample counts as one, so that the profiler's counts mean what they seem to. */
static uint64_t unit_of(const struct us_moments *moments)
{
    const struct us_event *event = moments->event;
    if (moments->spans)
        return MILLISECOND;
    if (!event || event->weighed_by)
        return 1;
    uint64_t unit = us_event_is_timer(event) ? us_event_interval(event) : 0;
    unit = unit && moments->tally->weight / moments->tally->samples >= unit
               ? unit
               : moments->tally->weight / moments->tally->samples;
    return unit ? unit : 1;
}

bool us_write_firefox(const struct us_tally *tally, struct us_sink *sink, struct us_error *error)
{
    struct writer writer = {.sink = sink};
    bool ready = us_moments_init(&writer.moments, tally,
                                 (struct us_calltree_options){.marks = true, .lines = true}) &&
                 us_lanes_find(&writer.lanes, tally) && index_code(&writer) &&
                 sort_by_lane(&writer);
    if (ready) {
        writer.unit = unit_of(&writer.moments);
        put_meta(&writer);
        put_shared(&writer);
        PUT_COLUMN(sink, "threads", writer.lanes.threads.count, put_thread(&writer, i));
        us_put(sink, "}\n");
    }
    us_vec_free(&writer.binaries.strings);
    us_vec_free(&writer.files.strings);
    free(writer.binaries.numbers_plus_one);
    free(writer.files.numbers_plus_one);
    free(writer.function_files);
    free(writer.order);
    free(writer.ends);
    us_lanes_free(&writer.lanes);
    us_moments_free(&writer.moments);
    return ready || us_fail_memory(error);
}
