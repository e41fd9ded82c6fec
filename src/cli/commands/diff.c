#include "output/text/diff.h"
#include "analysis/gate.h"
#include "cli/messages.h"
#include "cli/views.h"
#include "output/flame/flame.h"

#include <math.h>

static const struct cli_option options[] = {
    {"output", 'o', "FILE", "also draw a differential flame graph: FILE.html or FILE.svg"},
    {"children", 0, NULL, "list total costs, not self costs"},
    {"normalize", 0, NULL, "scale BEFORE to the total of AFTER, for runs of unequal work"},
    {"fail-above", 0, "PCT", "exit 1 if the whole or a function grew by over PCT% of the whole"},
    {"fail-total-above", 0, "PCT", "exit 1 if the whole grew by over PCT%"},
    {"limit", 0, "N", "show N functions (default: a screenful; 0 is all)"},
    {"full-names", 0, NULL, "keep template arguments, and cut nothing to fit"},
    {0},
};

struct diff {
    const struct cli_call *call;
    struct side {
        const char *const *paths;
        size_t path_count;
        struct us_pipeline *runs; /* each joined to the one before */
    } sides[US_SIDE_COUNT];
    const char *graph; /* the file of -o, or null */
    bool page;
    struct us_terminal terminal;
    struct us_audit audits[US_SIDE_COUNT]; /* for the page */
    US_VEC(struct us_tally) tallies;
    struct us_comparison comparison;
};

static bool read_runs(struct diff *diff, enum us_side side, struct us_error *error)
{
    struct us_pipeline *run = diff->sides[side].runs;
    if (diff->page && !us_audit_begin(&diff->audits[side], run, error))
        return false;
    for (; run; run = us_pipeline_options(run)->joined) {
        if (!us_vec_push(&diff->tallies, (struct us_tally){0}))
            return us_fail_memory(error);
        if (!us_tally_sum_one(&diff->tallies.items[diff->tallies.count - 1], run,
                              (struct us_tally_options){.lines = diff->page}, error))
            return false;
    }
    return !diff->page || us_audit_finish(&diff->audits[side], error);
}

static bool compare(struct diff *diff, struct us_error *error)
{
    /* All are opened first, so that a mistyped name fails at once. */
    for (struct side *side = diff->sides; side < diff->sides + US_SIDE_COUNT; side++)
        if (!(side->runs = cli_open_runs(diff->call, side->paths, side->path_count, error)))
            return false;
    if (!read_runs(diff, US_BEFORE, error))
        return false;
    size_t before_count = diff->tallies.count;
    if (!read_runs(diff, US_AFTER, error))
        return false;
    cli_clear_progress();
    struct us_comparison_options wanted = {.normalize = cli_flag(diff->call, "normalize"),
                                           .detailed = diff->page};
    if (!us_comparison_build(&diff->comparison, diff->tallies.items, before_count,
                             diff->tallies.count, wanted, error))
        return false;
    struct us_tally compared = diff->tallies.items[before_count];
    compared.event = diff->comparison.sides[US_AFTER].items->event->index;
    cli_note_other_events(diff->call, &compared);
    return true;
}

static bool draw(struct diff *diff, struct us_error *error)
{
    struct us_sink sink;
    if (!us_sink_open(&sink, diff->graph, error))
        return false;
    bool written = diff->page ? us_write_diff_page(&diff->comparison, diff->audits, &sink, error)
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

static int judge(const struct diff *diff, struct us_gate_limits limits)
{
    char reason[US_REASON_SIZE];
    enum us_verdict verdict = us_gate_judge(&diff->comparison, limits, reason);
    if (verdict >= US_GREW || (verdict == US_PASSED_IN_DOUBT && !diff->call->input.quiet))
        cli_note("%s", reason);
    return verdict >= US_GREW ? CLI_FAILED : CLI_DONE;
}

/* Returns what is wrong with the operands, or null. */
static const char *find_sides(const struct cli_call *call, struct side sides[US_SIDE_COUNT])
{
    static const char *const as_in_perf[] = {"perf.data.old", "perf.data"};
    const char *const *words =
        call->operand_count ? (const char *const *)call->operands : as_in_perf;
    size_t count = call->operand_count ? call->operand_count : US_SIDE_COUNT, before = 0, pipes = 0;
    for (size_t i = 0; i < count; i++)
        pipes += strcmp(words[i], "-") == 0;
    while (before < count && strcmp(words[before], "vs") != 0)
        before++;
    size_t after = before + 1;
    if (count == US_SIDE_COUNT)
        before = after = 1;
    if (!before || after >= count || cli_flag(call, "input"))
        return "give two recordings or folders, BEFORE and AFTER, or several runs: BEFORE... vs "
               "AFTER...";
    sides[US_BEFORE] = (struct side){words, before, NULL};
    sides[US_AFTER] = (struct side){words + after, count - after, NULL};
    return pipes > 1 ? "only one recording can come from standard input" : NULL;
}

static int run(const struct cli_call *call)
{
    struct diff diff = {.call = call, .graph = cli_flag(call, "output")};
    const char *problem = find_sides(call, diff.sides);
    if (problem)
        return cli_usage_error(call, "%s", problem);
    if (cli_flag(call, "normalize") && cli_flag(call, "fail-total-above"))
        return cli_usage_error(
            call, "--normalize makes the totals equal, so --fail-total-above could never fail");
    struct us_gate_limits limits = {INFINITY, INFINITY};
    bool is_svg = false;
    if ((diff.graph && !cli_graph_is_svg(call, diff.graph, &is_svg)) ||
        !cli_flag_percent(call, "fail-above", &limits.any) ||
        !cli_flag_percent(call, "fail-total-above", &limits.whole) ||
        !cli_terminal(call, &diff.terminal))
        return CLI_USAGE;
    diff.page = diff.graph && !is_svg;

    struct us_error error;
    bool done = compare(&diff, &error);
    bool shown = done && (!diff.graph || draw(&diff, &error)) && print(&diff, &error);
    /* A closed pipe is no failure, and must not open the gate. */
    int status = shown ? CLI_DONE : cli_fail(&error);
    for (size_t side = 0; done && side < US_SIDE_COUNT; side++)
        cli_finish(call, diff.sides[side].runs);
    if (done && status == CLI_DONE)
        status = judge(&diff, limits);
    us_comparison_free(&diff.comparison);
    for (size_t i = 0; i < diff.tallies.count; i++)
        us_tally_free(&diff.tallies.items[i]);
    us_vec_free(&diff.tallies);
    for (size_t side = 0; side < US_SIDE_COUNT; side++) {
        us_audit_free(&diff.audits[side]);
        us_pipeline_destroy(diff.sides[side].runs);
    }
    return status;
}

const struct cli_command cli_diff_command = {
    .name = "diff",
    .summary = "Show what got slower or faster between two recordings, or two sets of runs",
    .operands = "BEFORE AFTER | BEFORE... vs AFTER...",
    .example = "  unspool diff old.data new.data -o diff.html\n"
               "  unspool diff old-*.data vs new-*.data --fail-above 5\n",
    .options = options,
    .reads = true,
    .adds_up = true,
    .run = run,
};
