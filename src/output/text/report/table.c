/* A flat table: the cost that it is sorted by, then the other as a share. */
#include "output/text/report/parts.h"

enum { COST_COLUMNS = 7 + 9 + 10 + 2, SHARE_COLUMNS = 7 + 2, GAP = 2, WIDEST_LEADING = 48 };

static int compare_rows(const struct us_report_row *left, const struct us_report_row *right,
                        bool by_total)
{
    uint64_t weights[][2] = {{left->costs.self.weight, right->costs.self.weight},
                             {left->costs.total.weight, right->costs.total.weight}};
    for (size_t i = 0; i < 2; i++) {
        const uint64_t *pair = weights[i ^ by_total];
        if (pair[0] != pair[1])
            return pair[0] > pair[1] ? -1 : 1;
    }
    for (size_t i = 0; left->leading && left->leading[i + 1].text; i++)
        if (strcmp(left->leading[i].text, right->leading[i].text) != 0)
            return strcmp(left->leading[i].text, right->leading[i].text);
    int order = strcmp(left->cells[0].text, right->cells[0].text);
    return order ? order : strcmp(left->cells[1].text, right->cells[1].text);
}

static int compare_by_self(const void *left, const void *right)
{
    return compare_rows(left, right, false);
}

static int compare_by_total(const void *left, const void *right)
{
    return compare_rows(left, right, true);
}

/* Returns the columns that they take together. */
static size_t measure_leading(const struct us_terminal *terminal, const struct us_report_rows *rows,
                              size_t count, size_t *widths)
{
    size_t widest = terminal->columns ? us_terminal_room(terminal, COST_COLUMNS + SHARE_COLUMNS) /
                                            (rows->leading_count + 1)
                                      : WIDEST_LEADING;
    size_t all = 0;
    for (size_t key = 0; key < rows->leading_count; key++) {
        struct us_name_columns columns = {0};
        for (size_t i = 0; i <= count; i++) {
            struct us_cell cell =
                i < count ? rows->all.items[i].leading[key] : rows->leading_titles[key];
            us_name_columns_measure(&columns, terminal,
                                    (struct us_cell[]){cell, {"", US_CELL_TEXT}});
        }
        widths[key] = columns.widths[0] < widest ? columns.widths[0] : widest;
        all += widths[key] + GAP;
    }
    return all;
}

static void put_leading(const struct us_terminal *terminal, const struct us_cell *cells,
                        const size_t *widths, size_t count)
{
    for (size_t key = 0; key < count; key++) {
        size_t width = us_put_cell(terminal, cells[key], terminal->columns ? widths[key] : 0);
        us_put_format(terminal->sink, "%*s",
                      (int)(GAP + (width < widths[key] ? widths[key] - width : 0)), "");
    }
}

static void put_rows(const struct us_report *report, const struct us_report_rows *rows,
                     size_t count, bool by_total)
{
    const struct us_terminal *terminal = report->terminal;
    bool both =
        report->options->subject == US_OF_EVERYTHING && us_report_sorts_by_code(report->options);
    size_t widths[US_MOST_SORT_KEYS];
    size_t used =
        measure_leading(terminal, rows, count, widths) + COST_COLUMNS + (both ? SHARE_COLUMNS : 0U);
    struct us_cell titles[] = {{rows->titles[0], US_CELL_TEXT}, {rows->titles[1], US_CELL_TEXT}};
    struct us_name_columns columns = {0};
    us_name_columns_measure(&columns, terminal, titles);
    for (size_t i = 0; i < count; i++)
        us_name_columns_measure(&columns, terminal, rows->all.items[i].cells);

    us_put_style(terminal, US_STYLE_BOLD);
    us_put_format(terminal->sink, "%7s%9s%10s  ", by_total ? "Total" : "Self",
                  report->nanoseconds ? "Time" : "Count", "Samples");
    if (both)
        us_put_format(terminal->sink, "%7s  ", by_total ? "Self" : "Total");
    put_leading(terminal, rows->leading_titles, widths, rows->leading_count);
    us_name_columns_put(&columns, terminal, titles, used);

    for (size_t i = 0; i < count; i++) {
        const struct us_report_row *row = &rows->all.items[i];
        struct us_cost cost = by_total ? row->costs.total : row->costs.self;
        struct us_cost other = by_total ? row->costs.self : row->costs.total;
        char amount[US_NUMBER_SIZE], samples[US_NUMBER_SIZE];
        us_put_share(terminal, us_report_percent(report, cost), true);
        us_put_format(terminal->sink, " %8s %9s  ",
                      us_format_cost(amount, (double)cost.weight, report->nanoseconds),
                      us_format_count(samples, cost.samples));
        if (both)
            us_put_format(terminal->sink, "%6.2f%%  ", us_report_percent(report, other));
        put_leading(terminal, row->leading, widths, rows->leading_count);
        us_name_columns_put(&columns, terminal, row->cells, used);
    }
}

bool us_put_report_table(const struct us_report *report)
{
    const struct us_report_options *options = report->options;
    bool by_total = options->by_total || options->subject != US_OF_EVERYTHING;
    struct us_report_rows rows = {0};
    bool found = us_report_find_rows(report, &rows);
    if (found) {
        size_t count = rows.all.count;
        if (count)
            qsort(rows.all.items, count, sizeof *rows.all.items,
                  by_total ? compare_by_total : compare_by_self);
        for (; count; count--) {
            const struct us_costs *last = &rows.all.items[count - 1].costs;
            if (us_report_percent(report, by_total ? last->total : last->self) >=
                options->least_percent)
                break;
        }
        put_rows(report, &rows, us_terminal_rows(report->terminal, count), by_total);
        us_put_rows_left(report->terminal, count);
    }
    us_vec_free(&rows.all);
    us_arena_free(&rows.texts);
    return found;
}
