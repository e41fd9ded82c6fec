#include "cli/views.h"
#include "output/export.h"

static const struct cli_option options[] = {
    {"output", 'o', "FILE", "where to write (default flame.html); FILE.svg gives a picture"},
    {"invert", 0, NULL, "start from the running functions"},
    {"own", 0, "[=PATH]", "charge library code to your own (source paths that hold PATH)"},
    {"annotate", 0, "NAME", "add this function's instructions and source; may be repeated"},
    {"no-annotate", 0, NULL, "leave out the instructions of the hottest functions"},
    {"source", 0, NULL, "add the source text of the hottest functions"},
    {"source-dir", 0, "DIR", "where the source files are now"},
    {0},
};

static void note_events(const void *call, const struct us_tally *tally)
{
    cli_note_other_events(call, tally);
}

/* `names` has room for one name for each flag. */
static struct us_listing_options read_listing_flags(const struct cli_call *call, const char **names)
{
    struct us_listing_options listings = {
        .hottest = !cli_flag(call, "no-annotate"),
        .source_of_hottest = cli_flag(call, "source"),
        .names = names,
        .places = {cli_flag(call, "source-dir"), call->input.pipeline.store.symfs}};
    for (size_t i = 0; i < call->flag_count; i++)
        if (strcmp(call->flags[i].name, "annotate") == 0)
            names[listings.name_count++] = call->flags[i].value;
    return listings;
}

static int run(const struct cli_call *call)
{
    const char *path = cli_flag(call, "output");
    path = path ? path : "flame.html";
    bool is_svg;
    if (!cli_graph_is_svg(call, path, &is_svg))
        return CLI_USAGE;
    if (is_svg && cli_flag(call, "annotate"))
        return cli_usage_error(call, "--annotate is for the page; a picture holds no instructions");
    struct us_export_options export = {
        .format = is_svg ? US_FORMAT_FLAME_SVG : US_FORMAT_FLAME_PAGE,
        .path = path,
        .flame = {.own = cli_flag(call, "own"), .inverted = cli_flag(call, "invert")},
        .tallied = note_events,
        .context = call};
    struct us_error error;
    const char **names = calloc(call->flag_count + 1, sizeof *names);
    if (!names) {
        us_fail_memory(&error);
        return cli_fail(&error);
    }
    export.flame.listings = read_listing_flags(call, names);
    struct us_pipeline *pipeline = cli_open(call, NULL, &error);
    bool done = pipeline && us_export(pipeline, &export, &error);
    if (done && !call->input.quiet && strcmp(export.path, "-") != 0)
        cli_note("wrote %s", export.path);
    free(names);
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
