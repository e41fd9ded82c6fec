/* Adds costs up by function, binary, line, file or thread. */
#include "output/text/report/parts.h"

#include <inttypes.h>

/* The row of a key, added blank if it is new. Null when memory runs out. */
static struct us_report_row *row_for(struct us_report_rows *rows, struct us_map *numbers,
                                     struct us_report_value key)
{
    uint32_t *number = us_map_at(numbers, key.first, key.second);
    if (number && *number == US_NONE && us_vec_push(&rows->all, (struct us_report_row){0}))
        *number = (uint32_t)rows->all.count - 1;
    return number && *number != US_NONE ? &rows->all.items[*number] : NULL;
}

static bool find_thread_rows(const struct us_report *report, struct us_report_rows *rows,
                             struct us_map *numbers)
{
    enum { IDS_SIZE = sizeof "-2147483648/-2147483648" };
    const struct us_tally *tally = report->tally;
    enum us_report_key by = report->options->keys[0];
    for (size_t i = 0; i < tally->rows.count; i++) {
        const struct us_row *samples = &tally->rows.items[i];
        const struct us_thread_label *thread = &tally->threads.items[samples->thread];
        if (samples->event != tally->event)
            continue;
        struct us_report_value key = {by == US_BY_COMM ? (uintptr_t)thread->comm : thread->pid,
                                      by == US_BY_THREAD ? thread->tid : 0};
        struct us_report_row *row = row_for(rows, numbers, key);
        if (!row)
            return false;
        /* The latest name wins, since exec renames; a process goes by its main thread. */
        if (!row->cells[0].text || by == US_BY_THREAD || thread->pid == thread->tid)
            row->cells[0] = (struct us_cell){thread->comm, US_CELL_TEXT};
        if (!row->cells[1].text) {
            char *ids = us_arena_alloc(&rows->texts, IDS_SIZE);
            if (!ids)
                return false;
            if (by != US_BY_COMM)
                snprintf(ids, IDS_SIZE, by == US_BY_THREAD ? "%" PRId32 "/%" PRId32 : "%" PRId32,
                         (int32_t)thread->pid, (int32_t)thread->tid);
            row->cells[1] = (struct us_cell){ids, US_CELL_TEXT};
        }
        us_cost_add(&row->costs.self, (struct us_cost){samples->samples, samples->weight});
        row->costs.total = row->costs.self;
    }
    return true;
}

/* Code without lines goes by its function, and code without files by its binary. */
struct us_report_value us_report_site_value(const struct us_report *report, enum us_report_key key,
                                            const struct us_call_site *site)
{
    uint32_t binary = report->tree.functions.items[site->function].binary;
    switch (key) {
    case US_BY_BINARY:
        return (struct us_report_value){0, binary};
    case US_BY_LINE:
        return (struct us_report_value){site->file, site->file ? site->line : site->function};
    case US_BY_FILE:
        return (struct us_report_value){site->file, site->file ? 0 : binary};
    default:
        return (struct us_report_value){0, site->function};
    }
}

static const char *line_label(struct us_arena *texts, const char *file, uint32_t line)
{
    size_t size = strlen(file) + sizeof ":4294967295";
    char *label = us_arena_alloc(texts, size);
    if (label)
        snprintf(label, size, "%s:%" PRIu32, file, line);
    return label;
}

bool us_report_label_site(const struct us_report *report, enum us_report_key key,
                          const struct us_call_site *site, struct us_report_rows *rows,
                          struct us_cell *cells)
{
    const struct us_calltree *tree = &report->tree;
    const struct us_call_function *function = &tree->functions.items[site->function];
    struct us_cell name = {us_calltree_text(tree, function->name), US_CELL_FUNCTION};
    const char *binary = us_calltree_text(tree, function->binary);
    const char *file = us_calltree_text(tree, site->file);
    cells[0].kind = US_CELL_PATH;
    cells[1] = (struct us_cell){"", US_CELL_TEXT};
    switch (key) {
    case US_BY_BINARY:
        cells[0].text = *binary ? binary : "[unknown]";
        break;
    case US_BY_LINE:
        file = report->terminal->columns ? us_short_path(file) : file;
        cells[0].text = *file ? line_label(&rows->texts, file, site->line) : "[no line]";
        cells[1] = name;
        break;
    case US_BY_FILE:
        cells[0].text = *file ? file : "[no file]";
        cells[1].text = *file ? "" : us_short_path(binary);
        break;
    default:
        cells[0] = name;
        cells[1].text = us_short_path(binary);
    }
    return cells[0].text;
}

/* The node whose site names the row that `node` counts towards; the root when there is none. */
static uint32_t naming_node(const struct us_report *report, uint32_t node)
{
    uint32_t parent = report->tree.trie.nodes.items[node].parent;
    switch (report->options->subject) {
    case US_OF_CALLERS:
        return us_report_is_chosen(report, node) ? parent : US_TRIE_ROOT;
    case US_OF_CALLEES:
        return us_report_is_chosen(report, parent) ? node : US_TRIE_ROOT;
    default:
        return us_calltree_function(&report->tree, node)->kind == US_CALL_BROKEN ? US_TRIE_ROOT
                                                                                 : node;
    }
}

static bool group_nodes(const struct us_report *report, struct us_report_rows *rows,
                        struct us_map *numbers, uint32_t *groups)
{
    enum us_report_key key = report->options->keys[0];
    groups[US_TRIE_ROOT] = US_NONE;
    for (uint32_t node = US_TRIE_ROOT + 1; node < report->tree.trie.nodes.count; node++) {
        uint32_t naming = naming_node(report, node);
        groups[node] = US_NONE;
        if (naming == US_TRIE_ROOT)
            continue;
        const struct us_call_site *site = us_calltree_site(&report->tree, naming);
        struct us_report_row *row = row_for(rows, numbers, us_report_site_value(report, key, site));
        if (!row ||
            (!row->cells[0].text && !us_report_label_site(report, key, site, rows, row->cells)))
            return false;
        groups[node] = (uint32_t)(row - rows->all.items);
    }
    return true;
}

static bool find_code_rows(const struct us_report *report, struct us_report_rows *rows,
                           struct us_map *numbers)
{
    uint32_t *groups = calloc(report->tree.trie.nodes.count, sizeof *groups);
    struct us_costs *sums =
        groups && group_nodes(report, rows, numbers, groups)
            ? us_trie_group(&report->tree.trie, report->costs, groups, rows->all.count)
            : NULL;
    bool found = sums;
    for (size_t i = 0; found && i < rows->all.count; i++)
        rows->all.items[i].costs = sums[i];
    free(sums);
    free(groups);
    return found;
}

const char *const *us_report_titles(enum us_report_key key)
{
    static const char *const titles[][2] = {[US_BY_FUNCTION] = {"Function", "Binary"},
                                            [US_BY_BINARY] = {"Binary", ""},
                                            [US_BY_LINE] = {"Line", "Function"},
                                            [US_BY_FILE] = {"File", ""},
                                            [US_BY_THREAD] = {"Thread", "PID/TID"},
                                            [US_BY_PROCESS] = {"Process", "PID"},
                                            [US_BY_COMM] = {"Command", ""},
                                            [US_BY_FIELD] = {"", ""}};
    return titles[key];
}

bool us_report_find_rows(const struct us_report *report, struct us_report_rows *rows)
{
    const struct us_report_options *options = report->options;
    if (options->key_count > 1 || *options->fields || options->places.binaries ||
        options->places.functions)
        return us_report_find_keyed_rows(report, rows);
    memcpy(rows->titles, us_report_titles(options->keys[0]), sizeof rows->titles);
    if (options->subject != US_OF_EVERYTHING)
        rows->titles[0] = options->subject == US_OF_CALLERS ? "Caller" : "Callee";
    struct us_map numbers = {0};
    bool found = options->keys[0] >= US_BY_THREAD ? find_thread_rows(report, rows, &numbers)
                                                  : find_code_rows(report, rows, &numbers);
    us_map_free(&numbers);
    return found;
}
