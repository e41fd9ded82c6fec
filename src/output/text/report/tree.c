/* A call tree. An only child goes right under its parent, so that deep stacks stay on the screen.
 */
#include "output/text/report/parts.h"

#include "analysis/paths.h"

enum { SHARE_COLUMNS = 7 + 2, AMOUNT_COLUMNS = 9, INDENT = 3 };

/* What one level of the tree adds to the margin of the lines below it. */
enum branch { ONLY, EARLIER, LAST };

struct printer {
    const struct us_report *report;
    struct us_paths paths;
    bool upward;
    US_VEC(uint8_t) levels;  /* an enum branch for each node from the root to the current one */
    US_VEC(uint8_t) margins; /* those of them that are not ONLY */
};

static bool is_shown(const struct printer *printer, uint32_t node)
{
    return node != US_NONE &&
           us_report_percent(printer->report, printer->paths.costs.items[node].total) >=
               printer->report->options->least_percent;
}

static enum branch branch_of(const struct printer *printer, uint32_t node)
{
    const struct us_trie_node *nodes = printer->paths.trie.nodes.items;
    if (is_shown(printer, nodes[node].next_sibling))
        return EARLIER;
    return nodes[nodes[node].parent].first_child == node ? ONLY : LAST;
}

/* Returns the columns used. A margin that would fill half the room loses its left. */
static size_t put_margin(const struct printer *printer, size_t room)
{
    static const char *const lines[2][2][LAST + 1] = {
        {{"", "|  ", "   "}, {"", "|- ", "`- "}},
        {{"", "│  ", "   "}, {"", "├─ ", "└─ "}},
    };
    const struct us_terminal *terminal = printer->report->terminal;
    size_t count = printer->margins.count, most = room ? room / 2 / INDENT : count;
    size_t first = count > most ? count - most : 0;
    bool forks_here = printer->levels.items[printer->levels.count - 1] != ONLY;
    us_put_style(terminal, US_STYLE_FAINT);
    for (size_t i = first; i < count; i++)
        us_put(terminal->sink, first && i == first
                                   ? ".. "
                                   : lines[terminal->unicode][forks_here && i + 1 == count]
                                          [printer->margins.items[i]]);
    us_put_style(terminal, US_STYLE_PLAIN);
    return (count - first) * INDENT;
}

static void put_node(const struct printer *printer, uint32_t node)
{
    const struct us_report *report = printer->report;
    const struct us_terminal *terminal = report->terminal;
    const struct us_costs *costs = &printer->paths.costs.items[node];
    size_t used = SHARE_COLUMNS + AMOUNT_COLUMNS;
    char amount[US_NUMBER_SIZE];
    us_put_format(terminal->sink, "%6.2f%% %8s  ", us_report_percent(report, costs->total),
                  us_format_cost(amount, (double)costs->total.weight, report->nanoseconds));
    if (!printer->upward) {
        us_put_share(terminal, us_report_percent(report, costs->self), costs->self.samples);
        us_put(terminal->sink, "  ");
        used += SHARE_COLUMNS;
    }
    used += put_margin(printer, us_terminal_room(terminal, used));
    uint32_t function = printer->paths.trie.nodes.items[node].key;
    const char *name = us_calltree_text(&report->tree, report->tree.functions.items[function].name);
    us_put_cell(terminal, (struct us_cell){name, US_CELL_FUNCTION},
                us_terminal_room(terminal, used));
    us_put_char(terminal->sink, '\n');
}

static bool put_nodes(struct printer *printer)
{
    const struct us_trie *trie = &printer->paths.trie;
    uint32_t closed;
    size_t count = 0;
    for (uint32_t node = us_trie_next(trie, US_TRIE_ROOT, true, &closed); node != US_NONE;
         node = us_trie_next(trie, node, is_shown(printer, node), &closed)) {
        for (; closed && printer->levels.count; closed--)
            printer->margins.count -= printer->levels.items[--printer->levels.count] != ONLY;
        uint8_t branch = (uint8_t)branch_of(printer, node);
        if (!us_vec_push(&printer->levels, branch) ||
            (branch != ONLY && !us_vec_push(&printer->margins, branch)))
            return false;
        if (!is_shown(printer, node))
            continue;
        count++;
        if (us_terminal_rows(printer->report->terminal, count) == count)
            put_node(printer, node);
    }
    us_put_rows_left(printer->report->terminal, count);
    return true;
}

bool us_put_report_tree(const struct us_report *report)
{
    const struct us_report_options *options = report->options;
    struct printer printer = {.report = report,
                              .upward = options->inverted || options->subject == US_OF_CALLERS};
    double least_weight = (double)report->tally->weight * options->least_percent / 100;
    bool written = printer.upward ? us_paths_up(&printer.paths, &report->tree, report->costs,
                                                report->chosen, least_weight)
                                  : us_paths_down(&printer.paths, &report->tree, report->costs,
                                                  report->chosen);
    if (written) {
        us_put_style(report->terminal, US_STYLE_BOLD);
        us_put_format(report->terminal->sink, "%7s%9s  %s", "Total",
                      report->nanoseconds ? "Time" : "Count",
                      printer.upward ? "Function, then its callers" : "   Self  Function");
        us_put_style(report->terminal, US_STYLE_PLAIN);
        us_put_char(report->terminal->sink, '\n');
        written = put_nodes(&printer);
    }
    us_vec_free(&printer.margins);
    us_vec_free(&printer.levels);
    us_paths_free(&printer.paths);
    return written;
}
