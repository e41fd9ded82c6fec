#include "output/export.h"
#include "cli/cli.h"

#include <unistd.h>

static const struct cli_option options[] = {
    {"format", 0, "FORMAT", "jsonl, folded, pprof or perf"},
    {"output", 'o', "FILE", "where to write (default and -: standard output)"},
    {"lines", 0, NULL, "jsonl: add source files, lines and inlined calls"},
    {"regs", 0, NULL, "jsonl: add user and interrupt registers"},
    {0},
};

static bool find_format(const char *name, enum us_format *format)
{
    static const char *const names[] = {[US_FORMAT_JSONL] = "jsonl",
                                        [US_FORMAT_FOLDED] = "folded",
                                        [US_FORMAT_PPROF] = "pprof",
                                        [US_FORMAT_PERF] = "perf"};
    for (size_t i = 0; name && i < US_COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0) {
            *format = (enum us_format)i;
            return true;
        }
    return false;
}

static void note_events(const void *call, const struct us_tally *tally)
{
    cli_note_other_events(call, tally);
}

static int run(const struct cli_call *call)
{
    const char *path = cli_flag(call, "output");
    struct us_export_options export = {
        .path = path ? path : "-",
        .jsonl = {.lines = cli_flag(call, "lines"), .regs = cli_flag(call, "regs")},
        .tallied = note_events,
        .context = call};
    if (!find_format(cli_flag(call, "format"), &export.format))
        return cli_usage_error(call, "give --format jsonl, folded, pprof or perf");
    bool binary = export.format == US_FORMAT_PPROF || export.format == US_FORMAT_PERF;
    if (binary && strcmp(export.path, "-") == 0 && isatty(STDOUT_FILENO))
        return cli_usage_error(call, "this format is binary: give -o FILE");

    struct us_error error;
    struct us_pipeline *pipeline = cli_open(call, NULL, &error);
    return cli_conclude(call, pipeline, pipeline && us_export(pipeline, &export, &error), &error);
}

const struct cli_command cli_export_command = {
    .name = "export",
    .summary = "Write the samples for other tools: JSON lines, folded stacks, pprof or perf.data",
    .example = "  unspool export --format folded -o stacks.txt\n"
               "  unspool export --format pprof -o profile.pb.gz\n",
    .options = options,
    .reads = true,
    .run = run,
};
