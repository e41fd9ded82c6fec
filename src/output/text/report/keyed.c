/* Adds costs up by several keys at once, or by those that no call tree has: threads and fields. */
#include "output/text/report/parts.h"

#include <inttypes.h>

struct grouper {
    const struct us_report *report;
    struct us_report_rows *rows;
    /* A tuple of keys is a node here, and so a number. */
    struct us_trie tuples;
    struct us_map values;
    uint32_t value_count;
    /* Tuples, plus one, of the keys that are not about code, and of those that are. */
    uint32_t *thread_tuples, *site_tuples;
    struct us_map row_numbers;
    US_VEC(size_t) last_counted; /* by row: the tally's row, plus one */
};

enum { LEFT_OUT = US_NONE - 1 };

/* The value of the `index`th field of a thread's samples. It ends at a newline. */
static const char *field_value(const struct us_thread_label *thread, size_t index)
{
    const char *value = thread->fields ? thread->fields : "";
    for (; index && *value; index--)
        value += strcspn(value, "\n") + 1;
    return value;
}

static size_t fields_before(const struct us_report_options *options, size_t key)
{
    size_t count = 0;
    while (key--)
        count += options->keys[key] == US_BY_FIELD;
    return count;
}

static struct us_report_value thread_value(const struct us_report_options *options, size_t key,
                                           const struct us_thread_label *thread)
{
    const char *text = thread->comm;
    if (options->keys[key] == US_BY_THREAD || options->keys[key] == US_BY_PROCESS)
        return (struct us_report_value){thread->pid,
                                        options->keys[key] == US_BY_THREAD ? thread->tid : 0};
    if (options->keys[key] == US_BY_FIELD)
        text = field_value(thread, fields_before(options, key));
    size_t length = options->keys[key] == US_BY_FIELD ? strcspn(text, "\n") : strlen(text);
    return (struct us_report_value){us_hash_bytes(text, length), length};
}

static uint32_t extend_tuple(struct grouper *grouper, uint32_t tuple, struct us_report_value value)
{
    uint32_t *number = us_map_at(&grouper->values, value.first, value.second);
    if (number && *number == US_NONE)
        *number = grouper->value_count++;
    return number ? us_trie_child(&grouper->tuples, tuple, *number) : US_NONE;
}

static uint32_t tuple_of_thread(struct grouper *grouper, uint32_t thread)
{
    const struct us_report_options *options = grouper->report->options;
    if (grouper->thread_tuples[thread])
        return grouper->thread_tuples[thread] - 1;
    uint32_t tuple = US_TRIE_ROOT;
    for (size_t key = 0; key < options->key_count; key++)
        if (options->keys[key] >= US_BY_THREAD)
            tuple = extend_tuple(
                grouper, tuple,
                thread_value(options, key, &grouper->report->tally->threads.items[thread]));
    grouper->thread_tuples[thread] = tuple + 1;
    return tuple;
}

static bool is_wanted(const struct us_report *report, const struct us_call_site *site)
{
    const struct us_calltree *tree = &report->tree;
    const struct us_call_function *function = &tree->functions.items[site->function];
    const struct us_places *places = &report->options->places;
    return function->kind != US_CALL_BROKEN &&
           us_places_have_binary(places, us_calltree_text(tree, function->binary)) &&
           (us_places_have_function(places, us_calltree_text(tree, function->name)) ||
            (function->label && us_places_have_function(places, function->label->name)));
}

static uint32_t tuple_of_site(struct grouper *grouper, uint32_t number)
{
    const struct us_report *report = grouper->report;
    const struct us_call_site *site = &report->tree.sites.items[number];
    if (grouper->site_tuples[number])
        return grouper->site_tuples[number] - 1;
    uint32_t tuple = is_wanted(report, site) ? US_TRIE_ROOT : LEFT_OUT;
    for (size_t key = 0; tuple != LEFT_OUT && key < report->options->key_count; key++)
        if (report->options->keys[key] < US_BY_THREAD)
            tuple = extend_tuple(grouper, tuple,
                                 us_report_site_value(report, report->options->keys[key], site));
    grouper->site_tuples[number] = tuple + 1;
    return tuple;
}

static const char *thread_text(struct grouper *grouper, size_t key,
                               const struct us_thread_label *thread)
{
    const struct us_report_options *options = grouper->report->options;
    struct us_arena *texts = &grouper->rows->texts;
    if (options->keys[key] == US_BY_COMM)
        return thread->comm;
    if (options->keys[key] != US_BY_FIELD)
        return us_arena_format(
            texts, "%" PRId32 ":%s",
            (int32_t)(options->keys[key] == US_BY_THREAD ? thread->tid : thread->pid),
            thread->comm);
    const char *value = field_value(thread, fields_before(options, key));
    return us_arena_string(texts, value, strcspn(value, "\n"));
}

/* The last key fills the usual two cells, and each other one a leading cell. */
static bool label(struct grouper *grouper, struct us_report_row *row,
                  const struct us_thread_label *thread, const struct us_call_site *site)
{
    const struct us_report_options *options = grouper->report->options;
    row->leading =
        us_arena_alloc(&grouper->rows->texts, (options->key_count + 1) * sizeof *row->leading);
    for (size_t key = 0; row->leading && key < options->key_count; key++) {
        row->cells[0] = row->cells[1] = (struct us_cell){"", US_CELL_TEXT};
        if (options->keys[key] >= US_BY_THREAD)
            row->cells[0].text = thread_text(grouper, key, thread);
        else if (!us_report_label_site(grouper->report, options->keys[key], site, grouper->rows,
                                       row->cells))
            return false;
        if (!row->cells[0].text)
            return false;
        if (options->keys[key] == US_BY_BINARY && options->key_count > 1)
            row->cells[0].text = us_short_path(row->cells[0].text);
        row->leading[key] = row->cells[0];
    }
    if (!*grouper->rows->titles[1] && options->key_count > 1)
        row->cells[1].text = "";
    return row->leading;
}

static bool count_row(struct grouper *grouper, size_t index)
{
    const struct us_report *report = grouper->report;
    const struct us_row *samples = &report->tally->rows.items[index];
    const struct us_trie_node *nodes = report->tree.trie.nodes.items;
    struct us_cost cost = {samples->samples, samples->weight};
    uint32_t context = tuple_of_thread(grouper, samples->thread), leaf = report->leaves[index];
    for (uint32_t node = leaf; node != US_TRIE_ROOT; node = nodes[node].parent) {
        uint32_t tuple = tuple_of_site(grouper, nodes[node].key);
        if (tuple == LEFT_OUT || (node != leaf && !us_report_sorts_by_code(report->options)))
            continue;
        uint32_t *number = tuple == US_NONE || context == US_NONE
                               ? NULL
                               : us_map_at(&grouper->row_numbers, context, tuple);
        if (!number)
            return false;
        if (*number == US_NONE) {
            struct us_report_row row = {0};
            *number = (uint32_t)grouper->rows->all.count;
            if (!label(grouper, &row, &report->tally->threads.items[samples->thread],
                       us_calltree_site(&report->tree, node)) ||
                !us_vec_push(&grouper->rows->all, row) || !us_vec_push(&grouper->last_counted, 0))
                return false;
        }
        struct us_costs *costs = &grouper->rows->all.items[*number].costs;
        if (node == leaf)
            us_cost_add(&costs->self, cost);
        if (grouper->last_counted.items[*number] != index + 1)
            us_cost_add(&costs->total, cost);
        grouper->last_counted.items[*number] = index + 1;
    }
    return true;
}

static void choose_titles(const struct us_report_options *options, struct us_report_rows *rows)
{
    bool has_binary = false;
    for (size_t key = 0, field = 0; key < options->key_count; key++) {
        const char *const *titles = us_report_titles(options->keys[key]);
        rows->titles[0] = options->keys[key] == US_BY_FIELD ? options->fields[field++] : titles[0];
        rows->titles[1] = options->keys[key] >= US_BY_THREAD ||
                                  (has_binary && options->keys[key] == US_BY_FUNCTION)
                              ? ""
                              : titles[1];
        rows->leading_titles[key] = (struct us_cell){rows->titles[0], US_CELL_TEXT};
        has_binary |= options->keys[key] == US_BY_BINARY;
    }
    rows->leading_count = options->key_count - 1;
}

bool us_report_find_keyed_rows(const struct us_report *report, struct us_report_rows *rows)
{
    const struct us_tally *tally = report->tally;
    struct grouper grouper = {.report = report,
                              .rows = rows,
                              .thread_tuples = calloc(tally->threads.count, sizeof(uint32_t)),
                              .site_tuples = calloc(report->tree.sites.count, sizeof(uint32_t))};
    choose_titles(report->options, rows);
    bool found = us_trie_init(&grouper.tuples) && grouper.thread_tuples && grouper.site_tuples;
    for (size_t i = 0; found && i < tally->rows.count; i++)
        found = report->leaves[i] == US_NONE || count_row(&grouper, i);
    us_trie_free(&grouper.tuples);
    us_map_free(&grouper.values);
    us_map_free(&grouper.row_numbers);
    us_vec_free(&grouper.last_counted);
    free(grouper.thread_tuples);
    free(grouper.site_tuples);
    return found;
}
