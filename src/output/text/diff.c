#include "output/text/diff.h"

#include "output/escape.h"
#include "output/units.h"

#include <math.h>

enum { NUMBER_COLUMNS = 8 + 9 + 10 + 9 + 3 };

struct row {
    struct us_cell cells[2];
    struct us_change change;
};

static int compare_rows(const void *left_pointer, const void *right_pointer)
{
    const struct row *left = left_pointer, *right = right_pointer;
    if (left->change.significant != right->change.significant)
        return left->change.significant ? -1 : 1;
    double left_size = fabs(left->change.after - left->change.before);
    double right_size = fabs(right->change.after - right->change.before);
    if (left_size != right_size)
        return left_size > right_size ? -1 : 1;
    if (left->change.after != right->change.after)
        return left->change.after > right->change.after ? -1 : 1;
    int order = strcmp(left->cells[0].text, right->cells[0].text);
    return order ? order : strcmp(left->cells[1].text, right->cells[1].text);
}

static void put_side(const struct us_terminal *terminal, const char *title,
                     const struct us_runs *runs)
{
    char cost[US_NUMBER_SIZE], count[US_NUMBER_SIZE];
    double sum = 0, least = INFINITY, most = 0;
    uint64_t samples = 0;
    bool complete = true, nanoseconds = us_event_counts_time(runs->items->event);
    for (const struct us_compared *run = runs->items; run < runs->items + runs->count; run++) {
        struct us_cost whole = run->node_costs[US_TRIE_ROOT].total;
        sum += (double)whole.weight;
        least = fmin(least, (double)whole.weight);
        most = fmax(most, (double)whole.weight);
        samples += whole.samples;
        complete &= run->tally->recording->complete;
    }
    us_put_format(terminal->sink, "%-7s ", title);
    us_put_text(terminal->sink, runs->items->tally->recording->name);
    if (runs->count > 1)
        us_put_format(terminal->sink, " and %zu more", runs->count - 1);
    us_put(terminal->sink, ", ");
    us_put_text(terminal->sink, runs->items->event->name);
    us_put_format(terminal->sink, ": %s",
                  us_format_cost(cost, sum / (double)runs->count, nanoseconds));
    if (runs->count > 1)
        us_put_format(terminal->sink, " a run (%s to %s)", us_format_cost(cost, least, nanoseconds),
                      us_format_cost(count, most, nanoseconds));
    us_put_format(terminal->sink, " in %s samples%s\n", us_format_count(count, samples),
                  complete ? "" : " " US_CUT_SHORT_LABEL);
}

static void put_row(const struct us_terminal *terminal, const struct us_name_columns *columns,
                    const struct row *row, bool nanoseconds)
{
    char before[US_NUMBER_SIZE], after[US_NUMBER_SIZE];
    char difference[US_NUMBER_SIZE], growth[US_NUMBER_SIZE];
    struct us_change change = row->change;
    us_put_format(terminal->sink, "%8s %8s ", us_format_cost(before, change.before, nanoseconds),
                  us_format_cost(after, change.after, nanoseconds));
    us_put_style(terminal, !change.significant            ? US_STYLE_FAINT
                           : change.after > change.before ? US_STYLE_RED
                                                          : US_STYLE_GREEN);
    us_put_format(terminal->sink, "%9s %8s %c ",
                  us_format_change(difference, change.after - change.before, nanoseconds),
                  us_format_growth(growth, change.before, change.after),
                  change.significant ? ' ' : '~');
    us_put_style(terminal, US_STYLE_PLAIN);
    us_name_columns_put(columns, terminal, row->cells, NUMBER_COLUMNS);
}

/* The first row is the whole recording. Returns how many there are. */
static size_t find_rows(const struct us_comparison *comparison, bool by_total, struct row *rows)
{
    const struct us_calltree *tree = &comparison->tree;
    size_t count = 0;
    rows[count++] = (struct row){{{"[all]", US_CELL_TEXT}, {"", US_CELL_TEXT}},
                                 us_comparison_node_change(comparison, US_TRIE_ROOT)};
    for (uint32_t i = 0; i < tree->functions.count; i++) {
        const struct us_call_function *function = &tree->functions.items[i];
        struct row row = {{{us_calltree_text(tree, function->name), US_CELL_FUNCTION},
                           {us_short_path(us_calltree_text(tree, function->binary)), US_CELL_TEXT}},
                          us_comparison_function_change(comparison, i, by_total)};
        if (row.change.before > 0 || row.change.after > 0)
            rows[count++] = row;
    }
    qsort(rows + 1, count - 1, sizeof *rows, compare_rows);
    return count;
}

bool us_write_diff(const struct us_comparison *comparison, bool by_total,
                   const struct us_terminal *terminal, struct us_error *error)
{
    struct row *rows = calloc(comparison->tree.functions.count + 1, sizeof *rows);
    if (!rows)
        return us_fail_memory(error);
    size_t function_count = find_rows(comparison, by_total, rows) - 1;
    size_t count = 1 + us_terminal_rows(terminal, function_count);
    struct us_cell titles[] = {{"Function", US_CELL_TEXT}, {"Binary", US_CELL_TEXT}};
    struct us_name_columns columns = {0};
    us_name_columns_measure(&columns, terminal, titles);
    for (size_t i = 0; i < count; i++)
        us_name_columns_measure(&columns, terminal, rows[i].cells);

    put_side(terminal, "Before:", &comparison->sides[US_BEFORE]);
    put_side(terminal, "After:", &comparison->sides[US_AFTER]);
    us_put_format(
        terminal->sink, "%s costs%s; ~ is within %s.\n%s\n", by_total ? "Total" : "Self",
        comparison->normalized ? ", scaled" : "",
        us_comparison_run_count(comparison) > US_SIDE_COUNT ? "the noise between runs"
                                                            : "sampling noise",
        comparison->without_inlined
            ? "Inlined calls count as their callers, since one build lacks debug information.\n"
            : "");
    us_put_style(terminal, US_STYLE_BOLD);
    us_put_format(terminal->sink, "%8s %8s %9s %8s   ", "Before", "After", "Change", "Relative");
    us_name_columns_put(&columns, terminal, titles, NUMBER_COLUMNS);
    bool nanoseconds = us_event_counts_time(comparison->sides[US_AFTER].items->event);
    for (size_t i = 0; i < count; i++)
        put_row(terminal, &columns, &rows[i], nanoseconds);
    us_put_rows_left(terminal, function_count);
    free(rows);
    return true;
}
