#include "output/formats/script.h"
#include "cli/signals.h"

#include <unistd.h>

static const struct cli_option options[] = {
    {"fields", 'F', "LIST",
     "perf's fields, such as comm,tid,ip,sym; or changes, such as +uregs,-dso"},
    {"ns", 0, NULL, "show times in nanoseconds"},
    {"reltime", 0, NULL, "count times from the first sample"},
    {"max-stack", 0, "N", "show at most this many frames"},
    {"hide-call-graph", 'G', NULL, "show only the innermost frame"},
    {"cpu", 'C', "LIST", "only samples taken on these CPUs, as in 0,2-3"},
    {"dsos", 'd', "LIST", "only samples taken in these binaries"},
    {"symbols", 'S', "LIST", "only samples taken in these functions"},
    {"header", 0, NULL, "start with a description of the recording"},
    {"output", 'o', "FILE", "where to write (default and -: standard output)"},
    {0},
};

static int run(const struct cli_call *call)
{
    struct us_error error;
    uint64_t max_stack = 0;
    if (!cli_flag_number(call, "max-stack", 1, UINT32_MAX, &max_stack))
        return CLI_USAGE;
    struct us_script_options script = {
        .max_stack = (unsigned)max_stack,
        .places = {cli_flag(call, "dsos"), cli_flag(call, "symbols")},
        .nanoseconds = cli_flag(call, "ns"),
        .watch = cli_watch_tracepoint,
        .relative_times = cli_flag(call, "reltime"),
        .header = cli_flag(call, "header"),
        .hide_stacks = cli_flag(call, "hide-call-graph")};
    for (size_t i = 0; i < call->flag_count; i++)
        if (strcmp(call->flags[i].name, "fields") == 0 &&
            !us_script_choose_fields(&script, call->flags[i].value, &error))
            return cli_fail(&error);

    /* On a terminal the text itself shows the progress. */
    const char *path = cli_flag(call, "output");
    struct cli_call reading = *call;
    reading.input.no_progress = !path && isatty(STDOUT_FILENO);
    struct us_pipeline *pipeline = cli_open(&reading, NULL, &error);
    struct us_sink sink;
    bool written = pipeline && us_sink_open(&sink, path ? path : "-", &error) &&
                   us_sink_finish(&sink, us_write_script(pipeline, &script, &sink, &error), &error);
    return cli_conclude(call, pipeline, written, &error);
}

const struct cli_command cli_script_command = {
    .name = "script",
    .summary = "Print every sample as `perf script` does",
    .example = "  unspool script -F +pid --no-inline | head\n",
    .options = options,
    .reads = true,
    .run = run,
};
