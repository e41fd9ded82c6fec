#include "output/export.h"
#include "cli/views.h"

#include <unistd.h>

static const struct cli_option options[] = {
    {"format", 0, "FORMAT",
     "jsonl, folded, pprof, firefox, perfetto, otlp or perf (default: by -o)"},
    {"output", 'o', "FILE", "where to write (default and -: standard output)"},
    {"samples", 'n', NULL, "folded: give numbers of samples, not their weights"},
    {"lines", 0, NULL, "jsonl: add source files, lines and inlined calls"},
    {"regs", 0, NULL, "jsonl: add user and interrupt registers"},
    {0},
};

static const struct format {
    const char *name, *endings;
    enum us_format format;
    bool is_binary, adds_up;
} formats[] = {
    {"jsonl", ".jsonl .ndjson", US_FORMAT_JSONL, false, false},
    {"folded", ".folded .collapsed .txt", US_FORMAT_FOLDED, false, true},
    {"pprof", ".pb.gz .pprof .prof .pprof.gz", US_FORMAT_PPROF, true, true},
    {"firefox", ".json .json.gz", US_FORMAT_FIREFOX, false, true},
    {"perfetto", ".pftrace .pftrace.gz .perfetto .perfetto-trace", US_FORMAT_PERFETTO, true, true},
    {"otlp", ".otlp", US_FORMAT_OTLP, true, true},
    {"otlp-1.9", "", US_FORMAT_OTLP_1_9, true, true},
    {"perf", ".data", US_FORMAT_PERF, true, false},
};

static const struct format *find_format(const char *name, const char *path)
{
    for (const struct format *format = formats; format < formats + US_COUNT_OF(formats); format++)
        if (name ? strcmp(name, format->name) == 0 : cli_has_ending(path, format->endings))
            return format;
    return NULL;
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
    const struct format *format = find_format(cli_flag(call, "format"), export.path);
    if (!format)
        return cli_usage_error(
            call, "give --format jsonl, folded, pprof, firefox, perfetto, otlp or perf, or "
                  "-o a file that ends in .jsonl, .folded, .pb.gz, .json, .pftrace or .data");
    if (cli_flag(call, "samples") && format->format != US_FORMAT_FOLDED)
        return cli_usage_error(call, "--samples is for folded stacks");
    export.format = cli_flag(call, "samples") ? US_FORMAT_FOLDED_COUNTS : format->format;
    if (format->is_binary && strcmp(export.path, "-") == 0 && isatty(STDOUT_FILENO))
        return cli_usage_error(call, "this format is binary: give -o FILE");

    struct us_error error;
    struct cli_call reading = *call;
    reading.input.selection.split_groups = format->adds_up;
    struct us_pipeline *pipeline = cli_open(&reading, NULL, &error);
    return cli_conclude(call, pipeline, pipeline && us_export(pipeline, &export, &error), &error);
}

const struct cli_command cli_export_command = {
    .name = "export",
    .summary =
        "Write the samples for other tools: pprof, Firefox Profiler, Perfetto, perf and more",
    .example = "  unspool export --format folded -o stacks.txt\n"
               "  unspool export -o profile.pb.gz\n"
               "  unspool export -o firefox.json.gz\n",
    .options = options,
    .reads = true,
    .run = run,
};
