#include "output/text/report/parts.h"

#include "analysis/function_search.h"
#include "analysis/own_code.h"
#include "output/escape.h"
#include "output/text/timeline.h"

struct us_tally_options us_report_needs(const struct us_report_options *options)
{
    struct us_tally_options needs = {.lines = options->subject >= US_OF_SOURCE || options->own,
                                     .wakings = options->subject == US_OF_WAKERS,
                                     .timeline = options->keys[0] == US_BY_TIME ||
                                                 options->subject == US_OF_WAKERS,
                                     .by_name = true,
                                     .fields = *options->fields ? options->fields : NULL};
    for (size_t i = 0; i < options->key_count; i++)
        needs.lines |= options->keys[i] == US_BY_LINE || options->keys[i] == US_BY_FILE;
    return needs;
}

static void put_heading(const struct us_report *report)
{
    const struct us_tally *tally = report->tally;
    const struct us_terminal *terminal = report->terminal;
    char cost[US_NUMBER_SIZE], samples[US_NUMBER_SIZE], weight[US_NUMBER_SIZE];
    us_put_style(terminal, US_STYLE_BOLD);
    us_put_text(terminal->sink, us_shown_event(tally)->name);
    us_put_style(terminal, US_STYLE_PLAIN);
    if (us_shown_event(tally)->weighed_by) {
        us_put(terminal->sink, ", by ");
        us_put_text(terminal->sink, us_shown_event(tally)->weighed_by);
    }
    us_put_format(terminal->sink, ": %s in %s samples (period sum %s)%s\n",
                  us_format_cost(cost, (double)tally->weight, report->nanoseconds),
                  us_format_count(samples, tally->samples), us_format_count(weight, tally->weight),
                  tally->recording->complete ? "" : " " US_CUT_SHORT_LABEL);
}

/* The line that says which function was found, and what all its instances cost together. */
static bool put_subject(const struct us_report *report, uint32_t function)
{
    const struct us_calltree *tree = &report->tree;
    uint32_t *groups = calloc(tree->trie.nodes.count, sizeof *groups);
    if (!groups)
        return false;
    for (uint32_t node = 0; node < tree->trie.nodes.count; node++)
        groups[node] = us_report_is_chosen(report, node) ? 0 : 1;
    struct us_costs *sums = us_trie_group(&tree->trie, report->costs, groups, 2);
    free(groups);
    if (!sums)
        return false;

    size_t instances = 0;
    for (size_t i = 0; i < tree->functions.count; i++)
        instances += report->chosen[i];
    char facts[128];
    size_t length = (size_t)snprintf(facts, sizeof facts, ": total %.2f%%, self %.2f%%",
                                     us_report_percent(report, sums[0].total),
                                     us_report_percent(report, sums[0].self));
    if (instances > 1)
        snprintf(facts + length, sizeof facts - length, ", in %zu instances", instances);
    free(sums);

    const struct us_terminal *terminal = report->terminal;
    const char *name = us_calltree_text(tree, tree->functions.items[function].name);
    us_put_style(terminal, US_STYLE_BOLD);
    us_put_cell(terminal, (struct us_cell){name, US_CELL_FUNCTION},
                us_terminal_room(terminal, strlen(facts)));
    us_put_style(terminal, US_STYLE_PLAIN);
    us_put_format(terminal->sink, "%s\n", facts);
    return true;
}

static bool has_lines(const struct us_report *report)
{
    for (size_t i = 0; i < report->tree.sites.count; i++) {
        const struct us_call_site *site = &report->tree.sites.items[i];
        if (site->line && report->chosen[site->function])
            return true;
    }
    return false;
}

static bool find_subject(struct us_report *report, uint32_t *function, struct us_error *error)
{
    struct us_costs *costs = us_calltree_function_costs(&report->tree, report->costs);
    if (!costs)
        return us_fail_memory(error);
    report->chosen =
        us_find_function(&report->tree, costs, report->options->function, function, error);
    free(costs);
    if (!report->chosen)
        return false;
    if (report->options->subject != US_OF_SOURCE || has_lines(report))
        return true;
    uint32_t binary = report->tree.functions.items[*function].binary;
    return us_fail(error, US_ERROR_FORMAT,
                   "'%s' has no source lines: build %s with -g, or install its debug file",
                   report->options->function,
                   binary ? us_calltree_text(&report->tree, binary) : "its binary");
}

/* The subject stays although it may be a library's, so that one can ask who calls malloc. */
static bool keep_own_code(struct us_report *report, uint32_t *function, struct us_error *error)
{
    if (!us_keep_own_code(&report->tree, report->tally, report->leaves, report->options->own,
                          report->chosen, error))
        return false;
    free(report->costs);
    report->costs = us_calltree_costs(&report->tree, report->tally, report->leaves);
    if (!report->costs)
        return us_fail_memory(error);
    if (!report->chosen)
        return true;
    /* The tree may have gained a function, which needs a flag too. */
    free(report->chosen);
    report->chosen = NULL;
    return find_subject(report, function, error);
}

static bool put_timeline(const struct us_report *report, struct us_error *error)
{
    const struct us_report_options *options = report->options;
    struct us_moments moments;
    bool ready = (us_moments_init(&moments, report->tally,
                                  (struct us_calltree_options){.lines = options->own}) ||
                  us_fail_memory(error)) &&
                 (!options->own || us_keep_own_code(&moments.tree, report->tally, moments.leaves,
                                                    options->own, NULL, error));
    if (ready) {
        put_heading(report);
        us_put_char(report->terminal->sink, '\n');
    }
    bool written =
        ready && us_put_timeline(&moments, options->time_quantum, report->terminal, error);
    us_moments_free(&moments);
    return written;
}

static bool put_report(struct us_report *report, struct us_error *error)
{
    const struct us_report_options *options = report->options;
    uint32_t function = US_NONE;
    if (us_calltree_init(&report->tree,
                         (struct us_calltree_options){.lines = us_report_needs(options).lines}))
        report->leaves = us_calltree_add(&report->tree, report->tally, report->tally->event);
    if (report->leaves)
        report->costs = us_calltree_costs(&report->tree, report->tally, report->leaves);
    if (!report->costs)
        return us_fail_memory(error);
    if (options->subject != US_OF_EVERYTHING && !find_subject(report, &function, error))
        return false;
    if (options->own && !keep_own_code(report, &function, error))
        return false;
    put_heading(report);
    if (report->chosen && !put_subject(report, function))
        return us_fail_memory(error);
    us_put_char(report->terminal->sink, '\n');
    bool written = options->subject == US_OF_SOURCE   ? us_put_report_source(report)
                   : options->subject == US_OF_WAKERS ? us_put_report_wakers(report)
                   : options->tree                    ? us_put_report_tree(report)
                                                      : us_put_report_table(report);
    return written || us_fail_memory(error);
}

bool us_write_report(const struct us_tally *tally, const struct us_report_options *options,
                     const struct us_terminal *terminal, struct us_error *error)
{
    const struct us_event *event = us_shown_event(tally);
    if (!event) {
        us_put(terminal->sink, "No samples.\n");
        return true;
    }
    if (options->subject == US_OF_WAKERS && us_tally_waker_event(tally) == US_NONE)
        return us_fail(error, US_ERROR_FORMAT,
                       "%s has no wakers; they come with `unspool record --wall`, where it may use "
                       "BPF or the kernel's tracepoints",
                       tally->recording->name);
    struct us_report report = {.tally = tally,
                               .options = options,
                               .terminal = terminal,
                               .nanoseconds = us_event_counts_time(event)};
    bool written = (options->keys[0] == US_BY_TIME ? put_timeline(&report, error)
                                                   : put_report(&report, error));
    free(report.leaves);
    free(report.chosen);
    free(report.costs);
    us_calltree_free(&report.tree);
    return written;
}
