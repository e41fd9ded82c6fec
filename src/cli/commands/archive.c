#include "archive/contents.h"
#include "archive/pack.h"
#include "cli/arguments.h"
#include "cli/messages.h"
#include "output/formats/perf.h"
#include "perfdata/seekable.h"
#include "session/inputs.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define DEFAULT_PATH "perf.tar.zst"
enum { LOST_BINARIES_SHOWN = 10 };

static const struct cli_option options[] = {
    {"output", 'o', "FILE", "where to write (default perf.tar.zst; -: standard output)"},
    {"keep-dumps", 0, NULL, "keep the samples' stack memory, with any secrets in it"},
    {0},
};

/* Reads the input once more, and writes it with finished stacks. */
static bool rewrite(const struct cli_call *call, struct us_seekable *file, struct us_error *error)
{
    struct cli_call again = *call;
    again.input.pipeline.store.warnings = cli_warnings(true);
    if (!us_seekable_create_temporary(file, *call->input.paths, error))
        return false;
    struct us_pipeline *pipeline = cli_open(&again, NULL, error);
    struct us_writer_options writer = {.fd = file->fd, .name = "a temporary file in $TMPDIR"};
    bool written = pipeline && us_write_perf_to(pipeline, writer, error);
    us_pipeline_destroy(pipeline);
    return written;
}

static void note_gaps(const struct cli_call *call, const struct us_archive_contents *contents)
{
    const struct us_lost_binaries *lost = &contents->lost;
    for (size_t i = 0; i < lost->all.count && i < LOST_BINARIES_SHOWN; i++)
        cli_note("warning: %s %s, so the archive has no names for it (%" PRIu64 " samples)",
                 lost->all.items[i].mapping->name,
                 lost->all.items[i].cause == US_END_NO_BINARY ? "is missing"
                                                              : "is not the file that ran",
                 lost->all.items[i].samples);
    if (lost->all.count > LOST_BINARIES_SHOWN)
        cli_note("warning: nor for %zu more binaries", lost->all.count - LOST_BINARIES_SHOWN);
    if (contents->unfinished && !cli_flag(call, "keep-dumps"))
        cli_note("%" PRIu64 " stacks stop for want of a file; to finish them on another machine, "
                 "add --keep-dumps",
                 contents->unfinished);
}

static bool pack(const struct cli_call *call, struct us_pipeline *pipeline, bool is_in_pieces,
                 struct us_sink *sink, struct us_error *error)
{
    struct us_archive_contents contents;
    struct us_archive_totals totals = {0};
    struct us_seekable rewritten = {.fd = -1};
    bool packed = us_gather_archive(pipeline, &contents, error);
    bool keeps_dumps = contents.has_dumps && cli_flag(call, "keep-dumps");
    if (packed && keeps_dumps && is_in_pieces)
        packed = us_fail(error, US_ERROR_USAGE, "with --keep-dumps, archive each file on its own");
    if (packed && !keeps_dumps && (contents.has_dumps || is_in_pieces))
        packed = rewrite(call, &rewritten, error);
    packed = packed && us_write_archive(us_pipeline_store(pipeline), *call->input.paths,
                                        rewritten.fd, sink, &totals, error);
    packed = us_sink_finish(sink, packed, error);
    cli_clear_progress();
    if (packed && !call->input.quiet) {
        const char *path = cli_flag(call, "output");
        cli_note("wrote %s: the recording%s and %" PRIu64 " other files (%.1f MB unpacked)",
                 path ? path : DEFAULT_PATH,
                 !contents.has_dumps ? ""
                 : keeps_dumps       ? ", with stack memory,"
                                     : ", without its stack memory,",
                 totals.files, (double)totals.bytes / 1e6);
        note_gaps(call, &contents);
    }
    if (rewritten.fd >= 0)
        close(rewritten.fd);
    us_lost_binaries_free(&contents.lost);
    return packed;
}

static bool write_archive(const struct cli_call *call, struct us_pipeline *pipeline,
                          const char *path, bool is_in_pieces, struct us_error *error)
{
    if (us_pipeline_options(pipeline)->store.sealed)
        return us_fail(error, US_ERROR_USAGE, "%s is an archive already", *call->input.paths);
    struct us_sink sink;
    if (!us_sink_open(&sink, path, error))
        return false;
    /* Kernel addresses and private binaries are secrets. */
    if (sink.temporary_path || sink.unnamed)
        fchmod(sink.fd, S_IRUSR | S_IWUSR);
    return pack(call, pipeline, is_in_pieces, &sink, error);
}

static int run(const struct cli_call *call)
{
    const char *path = cli_flag(call, "output");
    path = path ? path : DEFAULT_PATH;
    struct stat input;
    if (!strcmp(*call->input.paths, "-") || (stat(*call->input.paths, &input) == 0 &&
                                             !S_ISREG(input.st_mode) && !S_ISDIR(input.st_mode)))
        return cli_usage_error(call, "the recording is read twice, so -i must name a file");
    for (const struct cli_option *filter = cli_filter_options; filter->name; filter++)
        if (cli_flag(call, filter->name))
            return cli_usage_error(call,
                                   "an archive holds the whole recording; filter when reading it");
    if (!strcmp(path, "-") && isatty(STDOUT_FILENO))
        return cli_usage_error(call, "an archive is binary: give -o FILE");

    struct us_error error;
    struct us_inputs inputs = {0};
    bool found = us_inputs_find(&inputs, call->input.paths, call->input.path_count, &error);
    bool is_one = inputs.recordings.count == 1;
    bool is_in_pieces =
        is_one && (inputs.paths.count > 1 || *inputs.paths.items != *call->input.paths);
    us_inputs_free(&inputs);
    if (!found)
        return cli_fail(&error);
    if (!is_one)
        return cli_usage_error(call, "an archive holds one recording, or the rotated files of one");
    struct us_pipeline *pipeline = cli_open(call, NULL, &error);
    return cli_conclude(call, pipeline,
                        pipeline && write_archive(call, pipeline, path, is_in_pieces, &error),
                        &error);
}

const struct cli_command cli_archive_command = {
    .name = "archive",
    .summary = "Bundle a recording with its binaries and symbols, to read on another machine",
    .example = "  unspool archive -o app.tar.zst\n"
               "  unspool flame -i app.tar.zst\n",
    .options = options,
    .reads = true,
    .reads_all = true,
    .run = run,
};
