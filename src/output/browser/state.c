#include "output/browser/state.h"

#include "analysis/annotate/annotate.h"

#include <ctype.h>

bool us_text_matches(const char *text, const char *wanted)
{
    for (const char *at = wanted; *at; at++)
        if (isupper((unsigned char)*at))
            return strstr(text, wanted);
    return strcasestr(text, wanted);
}

static void unload_page(struct us_browser *browser)
{
    us_vec_free(&browser->entries);
    us_arena_free(&browser->texts);
    us_annotation_free(&browser->annotation);
    free(browser->report.chosen);
    browser->report.chosen = NULL;
    browser->subject_costs = (struct us_costs){0};
    browser->obstacle[0] = '\0';
}

void us_browser_unload(struct us_browser *browser)
{
    unload_page(browser);
    free(browser->report.costs);
    us_calltree_free(&browser->report.tree);
    browser->report = (struct us_report){0};
}

bool us_browser_load_tally(struct us_browser *browser)
{
    us_browser_unload(browser);
    struct us_tally *tally = &browser->tally;
    if (browser->event != US_NONE) {
        tally->event = browser->event;
        tally->samples = tally->weight = 0;
        for (size_t i = 0; i < tally->rows.count; i++)
            if (tally->rows.items[i].event == tally->event) {
                tally->samples += tally->rows.items[i].samples;
                tally->weight += tally->rows.items[i].weight;
            }
    }
    browser->report.tally = tally;
    browser->report.costs =
        us_calltree_build(&browser->report.tree, tally, (struct us_calltree_options){0});
    return browser->report.costs && us_browser_load_page(browser);
}

static int by_name(const void *left_pointer, const void *right_pointer)
{
    const struct us_cell *left = ((const struct us_report_row *)left_pointer)->cells;
    const struct us_cell *right = ((const struct us_report_row *)right_pointer)->cells;
    int order = strcmp(left[0].text, right[0].text);
    return order ? order : strcmp(left[1].text, right[1].text);
}

static int by_total(const void *left_pointer, const void *right_pointer)
{
    const struct us_report_row *left = left_pointer, *right = right_pointer;
    uint64_t first = left->costs.total.weight, second = right->costs.total.weight;
    return first == second ? by_name(left, right) : first > second ? -1 : 1;
}

static int by_self(const void *left_pointer, const void *right_pointer)
{
    const struct us_report_row *left = left_pointer, *right = right_pointer;
    uint64_t first = left->costs.self.weight, second = right->costs.self.weight;
    return first == second ? by_total(left, right) : first > second ? -1 : 1;
}

static bool add_entry(struct us_browser *browser, struct us_report_row row)
{
    const char *search = us_last_page(browser)->search;
    if (!row.costs.total.samples ||
        !(us_text_matches(row.cells[0].text, search) || us_text_matches(row.cells[1].text, search)))
        return true;
    for (struct us_cell *cell = row.cells; cell < row.cells + 2; cell++)
        if (!(cell->text = us_arena_string(&browser->texts, cell->text, strlen(cell->text))))
            return false;
    return us_vec_push(&browser->entries, (struct us_list_entry){.row = row});
}

static bool add_entries(struct us_browser *browser, struct us_report_options options,
                        enum us_order order, const char *heading)
{
    static int (*const orders[])(const void *, const void *) = {
        [US_BY_SELF] = by_self, [US_BY_TOTAL] = by_total, [US_BY_NAME] = by_name};
    struct us_report report = browser->report;
    options.key_count = 1;
    report.options = &options;
    struct us_report_rows rows = {0};
    bool added =
        us_report_find_rows(&report, &rows) &&
        (!heading || us_vec_push(&browser->entries, (struct us_list_entry){.heading = heading}));
    if (added && rows.all.count)
        qsort(rows.all.items, rows.all.count, sizeof *rows.all.items, orders[order]);
    for (size_t i = 0; added && i < rows.all.count; i++)
        added = add_entry(browser, rows.all.items[i]);
    us_vec_free(&rows.all);
    us_arena_free(&rows.texts);
    return added;
}

static bool choose_subject(struct us_browser *browser, struct us_row_name subject)
{
    struct us_report *report = &browser->report;
    const struct us_calltree *tree = &report->tree;
    struct us_costs *costs = us_calltree_function_costs(tree, report->costs);
    report->chosen = costs ? calloc(tree->functions.count + 1, sizeof *report->chosen) : NULL;
    for (size_t i = 0; report->chosen && i < tree->functions.count; i++) {
        const struct us_call_function *function = &tree->functions.items[i];
        const char *binary = us_short_path(us_calltree_text(tree, function->binary));
        report->chosen[i] = strcmp(us_calltree_text(tree, function->name), subject.first) == 0 &&
                            strcmp(binary, subject.second) == 0;
        if (report->chosen[i]) {
            us_cost_add(&browser->subject_costs.self, costs[i].self);
            us_cost_add(&browser->subject_costs.total, costs[i].total);
        }
    }
    free(costs);
    return report->chosen;
}

/* At first the cursor is on the costliest instruction. */
static bool load_code(struct us_browser *browser, struct us_page *page)
{
    struct us_annotation_options options = {browser->places, .no_source = browser->no_source};
    struct us_annotation *annotation = &browser->annotation;
    struct us_error error;
    if (!us_annotate(annotation, &browser->tally, &browser->report.tree, browser->report.chosen,
                     &options, &error)) {
        us_annotation_free(annotation);
        snprintf(browser->obstacle, sizeof browser->obstacle, "%s", error.message);
        return error.status != US_ERROR_MEMORY;
    }
    const struct us_instruction *found = NULL;
    for (size_t i = 0; i < annotation->instructions.count; i++) {
        const struct us_instruction *at = &annotation->instructions.items[i];
        if (at->row == US_NONE || (found && found->address == page->address))
            continue;
        if (!found || at->address == page->address ||
            at->costs.total.weight > found->costs.total.weight)
            found = at;
    }
    if (found) {
        /* The screen stays still, though the rows above may have changed. */
        size_t on_screen = page->address ? page->cursor - page->top : browser->height / 2;
        page->cursor = found->row;
        page->top = page->cursor > on_screen ? page->cursor - on_screen : 0;
        page->address = found->address;
    }
    return true;
}

static void find_selected(struct us_browser *browser, struct us_page *page)
{
    const struct us_list_entry *entries = browser->entries.items;
    size_t count = browser->entries.count, found = SIZE_MAX;
    /* A function may be both a caller and a callee; the nearer one is meant. */
    for (size_t i = 0; page->selected.first && i < count; i++)
        if (!entries[i].heading && !strcmp(entries[i].row.cells[0].text, page->selected.first) &&
            !strcmp(entries[i].row.cells[1].text, page->selected.second) &&
            (found == SIZE_MAX || i + found < 2 * page->cursor))
            found = i;
    page->cursor = found != SIZE_MAX       ? found
                   : !page->selected.first ? 0
                   : page->cursor < count  ? page->cursor
                                           : count - (count > 0);
    while (page->cursor + 1 < count && entries[page->cursor].heading)
        page->cursor++;
}

bool us_browser_load_page(struct us_browser *browser)
{
    struct us_page *page = us_last_page(browser);
    unload_page(browser);
    if (!browser->report.costs)
        return false;
    if (page->kind != US_PAGE_TABLE && !choose_subject(browser, page->subject))
        return false;
    if (!(page->kind == US_PAGE_TABLE ? browser->tally.samples
                                      : browser->subject_costs.total.samples)) {
        snprintf(browser->obstacle, sizeof browser->obstacle, "%s",
                 browser->is_live ? "No samples in this window." : "No samples.");
        return true;
    }
    if (page->kind == US_PAGE_CODE)
        return load_code(browser, page);
    enum us_order order = browser->order == US_BY_NAME ? US_BY_NAME : US_BY_TOTAL;
    bool loaded =
        page->kind == US_PAGE_TABLE
            ? add_entries(browser, (struct us_report_options){.keys = {browser->key}},
                          browser->order, NULL)
            : add_entries(browser, (struct us_report_options){.subject = US_OF_CALLERS}, order,
                          "Callers") &&
                  add_entries(browser, (struct us_report_options){.subject = US_OF_CALLEES}, order,
                              "Callees");
    find_selected(browser, page);
    return loaded;
}
