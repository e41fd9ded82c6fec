#include "output/text/check.h"
#include "cli/cli.h"
#include "cli/messages.h"

static const struct cli_option options[] = {
    {"json", 0, NULL, "write one JSON object"},
    {0},
};

static int run(const struct cli_call *call)
{
    struct us_error error;
    struct us_audit audit = {0};
    struct us_sink sink;
    struct us_pipeline *pipeline = cli_open(call, NULL, &error);
    bool done =
        pipeline && us_audit_run(&audit, pipeline, &error) && us_sink_open(&sink, "-", &error);
    cli_clear_progress();
    if (done) {
        (cli_flag(call, "json") ? us_write_check_json : us_write_check)(&audit, &sink);
        done = us_sink_commit(&sink, &error);
    }
    us_audit_free(&audit);
    us_pipeline_destroy(pipeline);
    return done ? CLI_DONE : cli_fail(&error);
}

const struct cli_command cli_check_command = {
    .name = "check",
    .summary = "Say how many stacks are whole, why the others are not, and what to do",
    .example = "  unspool check -i board.data --symfs rootfs\n",
    .options = options,
    .reads = true,
    .run = run,
};
