/* What the parts of a report share. Those without an error return false when memory runs out. */
#ifndef US_OUTPUT_TEXT_REPORT_PARTS_H
#define US_OUTPUT_TEXT_REPORT_PARTS_H

#include "analysis/calltree.h"
#include "output/text/report.h"
#include "output/units.h"

struct us_report {
    const struct us_tally *tally;
    const struct us_report_options *options;
    const struct us_terminal *terminal;
    bool nanoseconds;
    struct us_calltree tree;
    uint32_t *leaves;       /* by the tally's row */
    struct us_costs *costs; /* by node */
    bool *chosen;           /* by function: those that options->function names; or null */
};

static inline double us_report_percent(const struct us_report *report, struct us_cost cost)
{
    return us_percent((double)cost.weight, (double)report->tally->weight);
}

static inline bool us_report_is_chosen(const struct us_report *report, uint32_t node)
{
    return node != US_TRIE_ROOT && report->chosen[us_calltree_site(&report->tree, node)->function];
}

static inline bool us_report_sorts_by_code(const struct us_report_options *options)
{
    bool by_code = false;
    for (size_t i = 0; i < options->key_count; i++)
        by_code |= options->keys[i] < US_BY_THREAD;
    return by_code;
}

struct us_report_row {
    struct us_cell *leading; /* with several keys, a cell for each key and then one without text */
    struct us_cell cells[2];
    struct us_costs costs;
};

struct us_report_rows {
    struct us_cell leading_titles[US_MOST_SORT_KEYS];
    size_t leading_count;
    const char *titles[2];
    US_VEC(struct us_report_row) all;
    struct us_arena texts;
};

/* The rows that the options ask for, in no order. Start `rows` zeroed, and free its parts. */
bool us_report_find_rows(const struct us_report *report, struct us_report_rows *rows);
bool us_report_find_keyed_rows(const struct us_report *report, struct us_report_rows *rows);

struct us_report_value {
    uint64_t first, second;
};

/* What a key that is about code makes of a site: sites of one value share a row, with these cells.
 */
struct us_report_value us_report_site_value(const struct us_report *report, enum us_report_key key,
                                            const struct us_call_site *site);
bool us_report_label_site(const struct us_report *report, enum us_report_key key,
                          const struct us_call_site *site, struct us_report_rows *rows,
                          struct us_cell *cells /* two */);
const char *const *us_report_titles(enum us_report_key key);

bool us_put_report_table(const struct us_report *report);
bool us_put_report_tree(const struct us_report *report);
bool us_put_report_source(const struct us_report *report);
bool us_put_report_wakers(const struct us_report *report);

#endif
