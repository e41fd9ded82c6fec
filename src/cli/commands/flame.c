#include "cli/views.h"
#include "output/export.h"

static const struct cli_option options[] = {
    {"output", 'o', "FILE", "where to write (default flame.html); FILE.svg gives a picture"},
    {"invert", 0, NULL, "start from the running functions"},
    {"own", 0, "[=PATH]", "charge library code to your own (source paths that hold PATH)"},
    {0},
};

static void note_events(const void *call, const struct us_tally *tally)
{
    cli_note_other_events(call, tally);
}

static int run(const struct cli_call *call)
{
    const char *path = cli_flag(call, "output");
    path = path ? path : "flame.html";
    bool is_svg;
    if (!cli_graph_is_svg(call, path, &is_svg))
        return CLI_USAGE;
    struct us_export_options export = {.format =
                                           is_svg ? US_FORMAT_FLAME_SVG : US_FORMAT_FLAME_PAGE,
                                       .path = path,
                                       .flame = {cli_flag(call, "own"), cli_flag(call, "invert")},
                                       .tallied = note_events,
                                       .context = call};
    struct us_error error;
    struct us_pipeline *pipeline = cli_open(call, NULL, &error);
    bool done = pipeline && us_export(pipeline, &export, &error);
    if (done && !call->input.quiet && strcmp(export.path, "-") != 0)
        cli_note("wrote %s", export.path);
    return cli_conclude(call, pipeline, done, &error);
}

const struct cli_command cli_flame_command = {
    .name = "flame",
    .summary = "Draw a flame graph: one interactive page that works offline, or a picture",
    .example = "  unspool flame\n"
               "  unspool flame -i board.data --symfs rootfs -o board.svg\n",
    .options = options,
    .reads = true,
    .adds_up = true,
    .run = run,
};
