#include "cli/views.h"
#include "output/text/annotation.h"

static const struct cli_option options[] = {
    {"symbol", 's', "NAME", "the function, in place of the operand"},
    {"percent-limit", 0, "PCT", "only what is near instructions that cost this much of it"},
    {"no-source", 0, NULL, "instructions alone"},
    {"source-dir", 0, "DIR", "where the source files are now"},
    {"full-names", 0, NULL, "keep template arguments, and cut nothing to fit"},
    {"stdio", 0, NULL, "changes nothing; `unspool top -i` browses"},
    {0},
};

static bool print_annotation(const struct cli_call *call, struct us_pipeline *pipeline,
                             const char *name, const struct us_annotation_options *annotation,
                             struct us_terminal terminal, struct us_error *error)
{
    struct us_tally tally;
    struct us_sink sink;
    bool done = us_tally_sum(&tally, pipeline, (struct us_tally_options){0}, error) &&
                us_sink_open(&sink, "-", error);
    if (done) {
        cli_note_other_events(call, &tally);
        terminal.sink = &sink;
        done = us_sink_finish(
            &sink, us_write_annotation(&tally, name, annotation, &terminal, error), error);
    }
    us_tally_free(&tally);
    return done;
}

static int run(const struct cli_call *call)
{
    const char *name = cli_flag(call, "symbol");
    if (call->operand_count + (name != NULL) != 1 || !*(name = name ? name : call->operands[0]))
        return cli_usage_error(call, "name one function; `unspool report` lists them");
    struct us_annotation_options annotation = {
        .places = {cli_flag(call, "source-dir"), call->input.pipeline.store.symfs},
        .no_source = cli_flag(call, "no-source")};
    struct us_terminal terminal;
    if (!cli_flag_percent(call, "percent-limit", &annotation.least_percent) ||
        !cli_terminal(call, &terminal))
        return CLI_USAGE;
    struct us_error error;
    struct us_pipeline *pipeline = cli_open(call, NULL, &error);
    bool done = pipeline && print_annotation(call, pipeline, name, &annotation, terminal, &error);
    return cli_conclude(call, pipeline, done, &error);
}

const struct cli_command cli_annotate_command = {
    .name = "annotate",
    .summary = "Show a function's instructions and source, with the cost of each",
    .operands = "NAME",
    .example = "  unspool annotate parse_row\n"
               "  unspool annotate -i board.data --symfs rootfs --percent-limit 5 parse_row\n",
    .options = options,
    .reads = true,
    .adds_up = true,
    .run = run,
};
