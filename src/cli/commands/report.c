#include "output/text/report.h"
#include "cli/views.h"

#define TREE_PERCENT 0.5

static const struct cli_option options[] = {
    {"sort", 's', "KEY", "function (default), binary, line, file, thread, process or comm"},
    {"children", 0, NULL, "order by total cost, not by self"},
    {"callers", 0, "NAME", "who calls this function"},
    {"callees", 0, "NAME", "what this function calls"},
    {"source", 0, "NAME", "this function's source, with the cost of each line"},
    {"tree", 0, NULL, "a call tree; with --callers or --callees, all their levels"},
    {"invert", 0, NULL, "a tree from the running functions up to their callers"},
    {"own", 0, "[=PATH]", "charge library code to your own (source paths that hold PATH)"},
    {"source-dir", 0, "DIR", "where the source files are now"},
    {"percent-limit", 0, "PCT", "leave out what costs less (default 0; 0.5 in a tree)"},
    {"limit", 0, "N", "show N rows (default: a screenful of a table; 0 is all)"},
    {"full-names", 0, NULL, "keep template arguments, and cut nothing to fit"},
    {0},
};

static bool read_key(const struct cli_call *call, enum us_report_key *key)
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
    };
    const char *name = cli_flag(call, "sort");
    for (size_t i = 0; name && i < US_COUNT_OF(names); i++)
        for (size_t j = 0; j < US_COUNT_OF(names[i]) && names[i][j]; j++)
            if (strcmp(name, names[i][j]) == 0) {
                *key = (enum us_report_key)i;
                return true;
            }
    return !name;
}

/* Returns what is wrong with the flags, or null. */
static const char *read_view(const struct cli_call *call, struct us_report_options *report)
{
    static const char *const subjects[] = {
        [US_OF_CALLERS] = "callers", [US_OF_CALLEES] = "callees", [US_OF_SOURCE] = "source"};
    for (size_t i = US_OF_CALLERS; i < US_COUNT_OF(subjects); i++) {
        const char *name = cli_flag(call, subjects[i]);
        if (!name)
            continue;
        if (report->function)
            return "give only one of --callers, --callees and --source";
        if (!*name)
            return "the function's name is empty";
        report->subject = (enum us_report_subject)i;
        report->function = name;
    }
    if (!read_key(call, &report->key))
        return "--sort takes one of function, binary, line, file, thread, process and comm";
    if (report->inverted && report->function)
        return "--invert covers the whole profile; for one function, give --callers NAME --tree";
    if (report->tree && report->subject == US_OF_SOURCE)
        return "--source shows no tree";
    if (report->key != US_BY_FUNCTION && (report->tree || report->subject == US_OF_SOURCE))
        return "--sort applies to tables, not to --tree or --source";
    if (report->key >= US_BY_THREAD && report->function)
        return "callers and callees are sorted by function, binary, line or file";
    return NULL;
}

static bool print_report(const struct cli_call *call, struct us_pipeline *pipeline,
                         const struct us_report_options *report, struct us_terminal terminal,
                         struct us_error *error)
{
    struct us_tally tally;
    struct us_sink sink;
    struct us_tally_options needs = {.lines = us_report_needs_lines(report), .by_name = true};
    bool done = us_tally_build(&tally, pipeline, needs, error) && us_sink_open(&sink, "-", error);
    if (done) {
        cli_note_other_events(call, &tally);
        terminal.sink = &sink;
        done = us_sink_finish(&sink, us_write_report(&tally, report, &terminal, error), error);
    }
    us_tally_free(&tally);
    return done;
}

static int run(const struct cli_call *call)
{
    struct us_report_options report = {
        .tree = cli_flag(call, "tree") || cli_flag(call, "invert"),
        .inverted = cli_flag(call, "invert"),
        .by_total = cli_flag(call, "children"),
        .own = cli_flag(call, "own"),
        .source_dir = cli_flag(call, "source-dir"),
        .symfs = call->input.pipeline.store.symfs,
    };
    const char *problem = read_view(call, &report);
    if (problem)
        return cli_usage_error(call, "%s", problem);
    struct us_terminal terminal;
    report.least_percent = report.tree ? TREE_PERCENT : 0;
    if (!cli_flag_percent(call, "percent-limit", &report.least_percent) ||
        !cli_terminal(call, &terminal))
        return CLI_USAGE;
    /* The top of a tree is not its summary. */
    if (report.tree && !cli_flag(call, "limit"))
        terminal.row_limit = 0;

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
               "  unspool report --source parse_row\n",
    .options = options,
    .reads = true,
    .adds_up = true,
    .run = run,
};
