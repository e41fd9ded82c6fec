#include "output/text/diff.h"
#include "cli/messages.h"
#include "cli/views.h"
#include "output/flame/flame.h"

#include <math.h>

static const struct cli_option options[] = {
    {"output", 'o', "FILE", "also draw a differential flame graph: FILE.html or FILE.svg"},
    {"children", 0, NULL, "list total costs, not self costs"},
    {"normalize", 0, NULL, "scale BEFORE to the total of AFTER, for runs of unequal work"},
    {"fail-above", 0, "PCT", "exit 1 if the whole or a function grew by over PCT% of the whole"},
    {"limit", 0, "N", "show N functions (default: a screenful; 0 is all)"},
    {"full-names", 0, NULL, "keep template arguments, and cut nothing to fit"},
    {0},
};

struct diff {
    const struct cli_call *call;
    const char *graph; /* the file of -o, or null */
    bool page;
    struct us_terminal terminal;
    struct us_pipeline *profiles[US_SIDE_COUNT];
    struct us_tally tallies[US_SIDE_COUNT];
    struct us_comparison comparison;
};

static bool compare(struct diff *diff, struct us_error *error)
{
    /* Both are opened first, so that a mistyped name fails at once. */
    for (size_t side = 0; side < US_SIDE_COUNT; side++) {
        diff->profiles[side] = cli_open(diff->call, diff->call->operands[side], error);
        if (!diff->profiles[side])
            return false;
    }
    for (size_t side = 0; side < US_SIDE_COUNT; side++)
        if (!us_tally_build(&diff->tallies[side], diff->profiles[side],
                            (struct us_tally_options){.lines = diff->page}, error))
            return false;
    cli_clear_progress();
    struct us_comparison_options wanted = {.normalize = cli_flag(diff->call, "normalize"),
                                           .detailed = diff->page};
    if (!us_comparison_build(&diff->comparison, &diff->tallies[US_BEFORE], &diff->tallies[US_AFTER],
                             wanted, error))
        return false;
    struct us_tally compared = diff->tallies[US_AFTER];
    compared.event = diff->comparison.sides[US_AFTER].event->index;
    cli_note_other_events(diff->call, &compared);
    return true;
}

static bool draw(struct diff *diff, struct us_error *error)
{
    struct us_sink sink;
    if (!us_sink_open(&sink, diff->graph, error))
        return false;
    bool written = diff->page ? us_write_diff_page(&diff->comparison, &sink, error)
                              : us_write_diff_svg(&diff->comparison, &sink, error);
    return us_sink_finish(&sink, written, error);
}

static bool print(const struct diff *diff, struct us_error *error)
{
    if (diff->graph && strcmp(diff->graph, "-") == 0)
        return true;
    struct us_sink sink;
    struct us_terminal terminal = diff->terminal;
    terminal.sink = &sink;
    bool by_total = cli_flag(diff->call, "children");
    return us_sink_open(&sink, "-", error) &&
           us_sink_finish(&sink, us_write_diff(&diff->comparison, by_total, &terminal, error),
                          error);
}

static int judge(const struct us_comparison *comparison, double limit)
{
    struct us_regression worst = us_comparison_worst(comparison);
    if (worst.percent <= limit)
        return CLI_DONE;
    const struct us_calltree *tree = &comparison->tree;
    if (worst.function == US_NONE)
        cli_note("the whole grew by %.1f%%, which is above %g%%", worst.percent, limit);
    else
        cli_note("%.300s grew by %.1f%% of the whole, which is above %g%%",
                 us_calltree_text(tree, tree->functions.items[worst.function].name), worst.percent,
                 limit);
    return CLI_FAILED;
}

static int run(const struct cli_call *call)
{
    if (call->operand_count != US_SIDE_COUNT)
        return cli_usage_error(call, "give two recordings: BEFORE and AFTER");
    if (strcmp(call->operands[US_BEFORE], "-") == 0 && strcmp(call->operands[US_AFTER], "-") == 0)
        return cli_usage_error(call, "only one recording can come from standard input");
    struct diff diff = {.call = call, .graph = cli_flag(call, "output")};
    diff.page = diff.graph && !cli_names_svg(diff.graph);
    double limit = INFINITY;
    if (!cli_flag_percent(call, "fail-above", &limit) || !cli_terminal(call, &diff.terminal))
        return CLI_USAGE;

    struct us_error error;
    bool done =
        compare(&diff, &error) && (!diff.graph || draw(&diff, &error)) && print(&diff, &error);
    for (size_t side = 0; done && side < US_SIDE_COUNT; side++)
        cli_finish(call, diff.profiles[side]);
    int status = done ? judge(&diff.comparison, limit) : cli_fail(&error);
    us_comparison_free(&diff.comparison);
    for (size_t side = 0; side < US_SIDE_COUNT; side++) {
        us_tally_free(&diff.tallies[side]);
        us_pipeline_destroy(diff.profiles[side]);
    }
    return status;
}

const struct cli_command cli_diff_command = {
    .name = "diff",
    .summary = "Show what got slower or faster between two recordings",
    .operands = "BEFORE AFTER",
    .example = "  unspool diff old.data new.data -o diff.html\n"
               "  unspool diff old.data new.data --fail-above 5\n",
    .options = options,
    .reads = true,
    .adds_up = true,
    .run = run,
};
