#include "output/text/report.h"
#include "cli/views.h"
#include "output/formats/script.h"

#include <stdio.h>

#define TREE_PERCENT 0.5

enum { KEYS_SIZE = 1024, WAKERS_ON_A_SCREEN = 3 };

static const struct cli_option options[] = {
    {"sort", 's', "KEYS", "function (default), binary, line, file, thread, process, comm, a field"},
    {"timeline", 0, NULL, "the cost as time passes, and its spikes (also --sort time)"},
    {"time-quantum", 0, "TIME", "the length of the timeline's rows, as in 100ms"},
    {"dsos", 'd', "LIST", "only the rows of these binaries"},
    {"symbols", 'S', "LIST", "only the rows of these functions"},
    {"cpu", 'C', "LIST", "only samples taken on these CPUs, as in 0,2-3"},
    {"children", 0, NULL, "order by total cost, not by self"},
    {"callers", 0, "NAME", "who calls this function"},
    {"callees", 0, "NAME", "what this function calls"},
    {"source", 0, "NAME", "this function's source, with the cost of each line"},
    {"wakers", 0, "NAME", "the threads and stacks that ended the waits under this function"},
    {"tree", 0, NULL, "a call tree; with --callers or --callees, all their levels"},
    {"invert", 0, NULL, "a tree from the running functions up to their callers"},
    {"own", 0, "[=PATH]", "charge library code to your own (source paths that hold PATH)"},
    {"source-dir", 0, "DIR", "where the source files are now"},
    {"percent-limit", 0, "PCT", "leave out what costs less (default 0; 0.5 in a tree)"},
    {"limit", 0, "N", "show N rows (default: a screenful of a table; 0 is all)"},
    {"full-names", 0, NULL, "keep template arguments, and cut nothing to fit"},
    {"no-children", 0, NULL, NULL},
    {"show-nr-samples", 'n', NULL, NULL},
    {"call-graph", 'g', "[MODE]", NULL},
    {"show-total-period", 0, NULL, NULL},
    {"header", 0, NULL, NULL},
    {"header-only", 0, NULL, NULL},
    {0},
};

static enum us_report_key key_named(const char *name)
{
    /* Ours, then perf's spellings. */
    static const char *const names[][3] = {
        [US_BY_FUNCTION] = {"function", "symbol", "sym"},
        [US_BY_BINARY] = {"binary", "dso"},
        [US_BY_LINE] = {"line", "srcline"},
        [US_BY_FILE] = {"file", "srcfile"},
        [US_BY_THREAD] = {"thread", "tid", "pid"},
        [US_BY_PROCESS] = {"process"},
        [US_BY_COMM] = {"comm"},
        [US_BY_TIME] = {"time"},
    };
    for (size_t i = 0; i < US_COUNT_OF(names); i++)
        for (size_t j = 0; j < US_COUNT_OF(names[i]) && names[i][j]; j++)
            if (strcmp(name, names[i][j]) == 0)
                return (enum us_report_key)i;
    return US_BY_FIELD;
}

/* The names of fields point into `list`. "field:comm" is one whose name is also that of a key. */
static const char *read_keys(char *list, struct us_report_options *report)
{
    size_t fields = 0;
    for (const char *name; (name = strsep(&list, ","));) {
        if (!*name || report->key_count == US_MOST_SORT_KEYS)
            return "--sort takes one to eight keys, with commas between them";
        /* Rows are ordered by that anyway. */
        if (strcmp(name, "overhead") == 0 && (list || report->key_count))
            continue;
        enum us_report_key key = report->keys[report->key_count++] = key_named(name);
        if (key == US_BY_TIME && (list || report->key_count > 1))
            return "--sort time takes no other keys";
        if (key == US_BY_FIELD)
            report->fields[fields++] = name + (strncmp(name, "field:", 6) == 0 ? 6 : 0);
    }
    return NULL;
}

/* perf's -g, as in "graph,0.5,callee". Its trees hang under the rows of a table; ours replace it.
 */
static const char *read_call_graph(const struct cli_call *call, struct us_report_options *report)
{
    const char *mode = cli_flag(call, "call-graph");
    if (!mode || us_is_listed(mode, "none", strlen("none")))
        return NULL;
    if (us_is_listed(mode, "folded", strlen("folded")) ||
        us_is_listed(mode, "flat", strlen("flat")))
        return "for whole stacks, one to a line, use `unspool export --format folded`";
    if (*mode && !strchr("gfc0123456789", *mode))
        return "-g takes none, graph or fractal; a recording goes before it, or after -i";
    if (cli_flag(call, "sort") || cli_flag(call, "timeline") || report->places.binaries ||
        report->places.functions)
        return NULL;
    report->tree = true;
    report->inverted |= !report->function && us_is_listed(mode, "callee", strlen("callee"));
    return NULL;
}

/* Returns what is wrong with the flags, or null. */
static const char *read_view(const struct cli_call *call, char *keys,
                             struct us_report_options *report)
{
    static const char *const subjects[] = {[US_OF_CALLERS] = "callers",
                                           [US_OF_CALLEES] = "callees",
                                           [US_OF_SOURCE] = "source",
                                           [US_OF_WAKERS] = "wakers"};
    for (size_t i = US_OF_CALLERS; i < US_COUNT_OF(subjects); i++) {
        const char *name = cli_flag(call, subjects[i]);
        if (!name)
            continue;
        if (report->function)
            return "give only one of --callers, --callees, --source and --wakers";
        if (!*name)
            return "the function's name is empty";
        report->subject = (enum us_report_subject)i;
        report->function = name;
    }
    const char *problem = read_keys(keys, report), *quantum = cli_flag(call, "time-quantum");
    if (problem || (problem = read_call_graph(call, report)))
        return problem;
    if (quantum && (!us_time_parse_length(quantum, &report->time_quantum) || !report->time_quantum))
        return "--time-quantum takes a length of time, such as 100ms";
    if (cli_flag(call, "timeline") && cli_flag(call, "sort"))
        return "--timeline takes no --sort";
    if ((report->places.binaries || report->places.functions) &&
        (report->tree || report->function || report->keys[0] == US_BY_TIME))
        return "--dsos and --symbols choose rows of the table of the whole profile";
    if (report->inverted && report->function)
        return "--invert covers the whole profile; for one function, give --callers NAME --tree";
    if (report->tree && report->subject >= US_OF_SOURCE)
        return report->subject == US_OF_SOURCE ? "--source shows no tree"
                                               : "--wakers shows no tree";
    if ((report->keys[0] != US_BY_FUNCTION || report->key_count > 1) &&
        (report->tree || report->subject >= US_OF_SOURCE))
        return "--sort applies to tables, not to --tree, --source or --wakers";
    if ((report->keys[0] >= US_BY_THREAD || report->key_count > 1) && report->function)
        return "callers and callees are sorted by one of function, binary, line and file";
    return NULL;
}

static bool print_report(const struct cli_call *call, struct us_pipeline *pipeline,
                         const struct us_report_options *report, struct us_terminal terminal,
                         struct us_error *error)
{
    struct us_tally tally;
    struct us_sink sink;
    bool done = us_tally_sum(&tally, pipeline, us_report_needs(report), error) &&
                us_sink_open(&sink, "-", error);
    if (!done && error->status == US_ERROR_USAGE && report->fields[0])
        cli_note(
            "--sort takes function, binary, line, file, thread, process, comm, time, or a field");
    if (done) {
        cli_note_other_events(call, &tally);
        terminal.sink = &sink;
        if (cli_flag(call, "header"))
            us_put_script_header(&sink, us_pipeline_recording(pipeline));
        done = us_sink_finish(&sink, us_write_report(&tally, report, &terminal, error), error);
    }
    us_tally_free(&tally);
    return done;
}

static bool orders_by_total(const struct cli_call *call)
{
    bool by_total = false;
    for (size_t i = 0; i < call->flag_count; i++)
        if (strstr(call->flags[i].name, "children"))
            by_total = strcmp(call->flags[i].name, "children") == 0;
    return by_total;
}

static int run(const struct cli_call *call)
{
    if (cli_flag(call, "header-only"))
        return cli_usage_error(call, "`unspool info` describes a recording");
    char keys[KEYS_SIZE];
    const char *sort = cli_flag(call, "sort");
    bool by_time = cli_flag(call, "timeline") || cli_flag(call, "time-quantum");
    snprintf(keys, sizeof keys, "%s", sort ? sort : by_time ? "time" : "function");
    struct us_report_options report = {
        .tree = cli_flag(call, "tree") || cli_flag(call, "invert"),
        .inverted = cli_flag(call, "invert"),
        .by_total = orders_by_total(call),
        .places = {cli_flag(call, "dsos"), cli_flag(call, "symbols")},
        .own = cli_flag(call, "own"),
        .source_dir = cli_flag(call, "source-dir"),
        .symfs = call->input.pipeline.store.symfs,
    };
    const char *problem = read_view(call, keys, &report);
    if (problem)
        return cli_usage_error(call, "%s", problem);
    struct us_terminal terminal;
    report.least_percent = report.tree || report.subject == US_OF_WAKERS ? TREE_PERCENT : 0;
    if (!cli_flag_percent(call, "percent-limit", &report.least_percent) ||
        !cli_terminal(call, &terminal))
        return CLI_USAGE;
    /* The top of a tree is not its summary. */
    if (report.tree && !cli_flag(call, "limit"))
        terminal.row_limit = 0;
    if (report.subject == US_OF_WAKERS && terminal.row_limit && !cli_flag(call, "limit"))
        terminal.row_limit = WAKERS_ON_A_SCREEN;

    struct us_error error;
    struct us_pipeline *pipeline = cli_open(call, NULL, &error);
    bool done = pipeline && print_report(call, pipeline, &report, terminal, &error);
    return cli_conclude(call, pipeline, done, &error);
}

const struct cli_command cli_report_command = {
    .name = "report",
    .summary = "Show where the cost goes: by function, line or thread, callers, callees, source",
    .example = "  unspool report\n"
               "  unspool report --sort line --own\n"
               "  unspool report --callers malloc --own --sort line\n"
               "  unspool report --timeline\n"
               "  unspool report --wakers pthread_mutex_lock\n"
               "  unspool report --source parse_row\n",
    .options = options,
    .reads = true,
    .adds_up = true,
    .run = run,
};
