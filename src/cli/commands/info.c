#include "output/text/info.h"
#include "cli/cli.h"
#include "cli/messages.h"

static const struct cli_option options[] = {
    {"json", 0, NULL, "write one JSON object"},
    {0},
};

static int run(const struct cli_call *call)
{
    struct us_error error;
    struct us_info info = {0};
    struct us_sink sink;
    struct us_pipeline *pipeline = cli_open(call, NULL, &error);
    bool done =
        pipeline && us_info_gather(&info, pipeline, &error) && us_sink_open(&sink, "-", &error);
    cli_clear_progress();
    if (done) {
        (cli_flag(call, "json") ? us_write_info_json : us_write_info)(&info, &sink);
        done = us_sink_commit(&sink, &error);
    }
    us_info_free(&info);
    us_pipeline_destroy(pipeline);
    return done ? CLI_DONE : cli_fail(&error);
}

const struct cli_command cli_info_command = {
    .name = "info",
    .summary = "Say what a recording holds: its machine, events and samples",
    .example = "  unspool info -i board.data\n",
    .options = options,
    .reads = true,
    .run = run,
};
