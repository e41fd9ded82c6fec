#include "archive/pack.h"
#include "cli/cli.h"
#include "session/inputs.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct cli_option options[] = {
    {"output", 'o', "FILE", "where to write (default perf.tar.zst; -: standard output)"},
    {0},
};

static bool write_archive(const struct cli_call *call, struct us_pipeline *pipeline,
                          const char *path, struct us_error *error)
{
    if (us_pipeline_options(pipeline)->store.sealed)
        return us_fail(error, US_ERROR_USAGE, "%s is an archive already", *call->input.paths);
    struct us_sink sink;
    if (!us_sink_open(&sink, path, error))
        return false;
    /* Stack dumps and kernel addresses are secrets. */
    if (sink.temporary_path || sink.unnamed)
        fchmod(sink.fd, S_IRUSR | S_IWUSR);
    struct us_archive_totals totals;
    if (!us_sink_finish(
            &sink, us_write_archive(pipeline, *call->input.paths, &sink, &totals, error), error))
        return false;
    if (!call->input.quiet)
        cli_note("wrote %s: the recording and %" PRIu64 " other files (%.1f MB unpacked)", path,
                 totals.files, (double)totals.bytes / 1e6);
    return true;
}

static int run(const struct cli_call *call)
{
    const char *path = cli_flag(call, "output");
    path = path ? path : "perf.tar.zst";
    struct stat input;
    if (!strcmp(*call->input.paths, "-") || (stat(*call->input.paths, &input) == 0 &&
                                             !S_ISREG(input.st_mode) && !S_ISDIR(input.st_mode)))
        return cli_usage_error(call, "the recording is read twice, so -i must name a file");
    const struct us_selection *selection = &call->input.selection;
    const struct us_filter_options *filter = &call->input.pipeline.filter;
    if (filter->pids || filter->tids || filter->comms || filter->events || selection->time ||
        selection->condition || selection->weight)
        return cli_usage_error(call,
                               "an archive holds the whole recording; filter when reading it");
    if (!strcmp(path, "-") && isatty(STDOUT_FILENO))
        return cli_usage_error(call, "an archive is binary: give -o FILE");

    struct us_error error;
    struct us_inputs inputs = {0};
    bool found = us_inputs_find(&inputs, call->input.paths, call->input.path_count, &error);
    bool is_one = found && inputs.paths.count == 1 && *inputs.paths.items == *call->input.paths;
    us_inputs_free(&inputs);
    if (!is_one)
        return found
                   ? cli_usage_error(call, "an archive holds one recording; archive each, or join "
                                           "rotated files first with `unspool export -o all.data`")
                   : cli_fail(&error);
    struct us_pipeline *pipeline = cli_open(call, NULL, &error);
    return cli_conclude(call, pipeline, pipeline && write_archive(call, pipeline, path, &error),
                        &error);
}

const struct cli_command cli_archive_command = {
    .name = "archive",
    .summary = "Bundle a recording with its binaries and symbols, to read on another machine",
    .example = "  unspool archive -o app.tar.zst\n"
               "  unspool flame -i app.tar.zst\n",
    .options = options,
    .reads = true,
    .run = run,
};
