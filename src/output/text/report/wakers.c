/* The threads and stacks that ended the waits under a function, the weightiest first. */
#include "output/text/report/parts.h"

#include "analysis/own_code.h"
#include "output/escape.h"

#include <inttypes.h>

enum { INDENT = 4, QUEUES_MATTER_PERCENT = 10 };

/* Threads of one name that woke from one stack. */
struct waker {
    uint32_t node; /* in the tree of wakers */
    const struct us_thread_label *thread;
    bool several_threads;
    struct us_cost cost;
    uint64_t at_head; /* its weight once queues are followed back */
    size_t order;
};

struct printer {
    const struct us_report *report;
    struct us_calltree tree;
    uint32_t *leaves;
    bool *is_under_subject; /* by the report's node */
    US_VEC(struct waker) wakers;
    struct us_map waker_by_node;
    struct us_cost blocked, explained;
    uint64_t passed_on; /* by wakers that had waited in the same queue */
};

static bool mark_subject(struct printer *printer)
{
    const struct us_trie *trie = &printer->report->tree.trie;
    bool *under = printer->is_under_subject = calloc(trie->nodes.count, sizeof *under);
    for (uint32_t node = US_TRIE_ROOT + 1; under && node < trie->nodes.count; node++)
        under[node] =
            under[trie->nodes.items[node].parent] || us_report_is_chosen(printer->report, node);
    return under;
}

static bool is_blocked_under_subject(const struct printer *printer, uint32_t row)
{
    uint32_t leaf = printer->report->leaves[row];
    return printer->report->tally->rows.items[row].wait >= US_WAIT_BLOCKED && leaf != US_NONE &&
           printer->is_under_subject[leaf];
}

/* How a system call goes about its wake-up matters only where there is nothing else to show. */
static uint32_t without_kernel(const struct us_calltree *tree, uint32_t leaf)
{
    uint32_t node = leaf;
    while (us_calltree_function(tree, node)->kind == US_CALL_KERNEL)
        node = tree->trie.nodes.items[node].parent;
    return us_calltree_function(tree, node)->kind < US_CALL_THREAD ? node : leaf;
}

static bool add_waking(struct printer *printer, const struct us_waking *waking)
{
    const struct us_tally *tally = printer->report->tally;
    const struct us_thread_label *thread =
        &tally->threads.items[tally->rows.items[waking->waker].thread];
    uint32_t node = without_kernel(&printer->tree, printer->leaves[waking->waker]);
    uint32_t *number = us_map_at(&printer->waker_by_node, node, 0);
    struct waker fresh = {node, thread, .order = printer->wakers.count};
    if (number && *number == US_NONE && us_vec_push(&printer->wakers, fresh))
        *number = (uint32_t)fresh.order;
    if (!number || *number == US_NONE)
        return false;
    struct waker *waker = &printer->wakers.items[*number];
    waker->several_threads |= waker->thread->tid != thread->tid;
    us_cost_add(&waker->cost, (struct us_cost){waking->samples, waking->weight});
    us_cost_add(&printer->explained, (struct us_cost){waking->samples, waking->weight});
    return true;
}

/* A thread's last wait for a lock under the subject, and the waker to blame for most of it. */
struct queued {
    uint64_t start, end;
    struct waker *head;
};

struct queues {
    US_VEC(struct queued) waits;
    struct us_map by_tid;
};

static uint32_t tid_of(const struct us_tally *tally, const struct us_moment *moment)
{
    return tally->threads.items[tally->rows.items[moment->row].thread].tid;
}

/* While a waker was itself waiting for a lock there, the time is that of whoever held it up. */
static bool follow_queue(struct printer *printer, struct queues *queues,
                         const struct us_moment *waking, const struct us_moment *wait)
{
    const struct us_tally *tally = printer->report->tally;
    uint32_t number = us_map_get(&printer->waker_by_node,
                                 without_kernel(&printer->tree, printer->leaves[waking->row]), 0);
    if (number == US_NONE)
        return true;
    struct queued own = {wait->time > wait->weight ? wait->time - wait->weight : 0, wait->time,
                         &printer->wakers.items[number]};
    uint32_t ahead = us_map_get(&queues->by_tid, tid_of(tally, waking), 0);
    bool is_lock = tally->rows.items[wait->row].wait == US_WAIT_LOCK;
    struct queued before = is_lock && ahead < queues->waits.count
                               ? queues->waits.items[ahead]
                               : (struct queued){.head = own.head};
    uint64_t start = before.start > own.start ? before.start : own.start;
    uint64_t shared = before.end > start ? before.end - start : 0;
    own.head->at_head += wait->weight - shared;
    before.head->at_head += shared;
    printer->passed_on += before.head == own.head ? 0 : shared;
    own.head = shared > wait->weight / 2 ? before.head : own.head;
    if (!is_lock)
        return true;
    uint32_t *place = us_map_at(&queues->by_tid, tid_of(tally, wait), 0);
    if (place && *place < queues->waits.count)
        queues->waits.items[*place] = own;
    else if (place && us_vec_push(&queues->waits, own))
        *place = (uint32_t)queues->waits.count - 1;
    return place && *place != US_NONE;
}

static bool follow_queues(struct printer *printer)
{
    const struct us_tally *tally = printer->report->tally;
    struct queues queues = {0};
    bool followed = true;
    for (size_t i = 1; followed && i < tally->timeline.count; i++) {
        const struct us_moment *wait = &tally->timeline.items[i], *waking = wait - 1;
        if (printer->leaves[waking->row] != US_NONE && waking->time == wait->time &&
            waking->weight == wait->weight && is_blocked_under_subject(printer, wait->row))
            followed = follow_queue(printer, &queues, waking, wait);
    }
    us_vec_free(&queues.waits);
    us_map_free(&queues.by_tid);
    return followed;
}

static int by_weight(const void *left_pointer, const void *right_pointer)
{
    const struct waker *left = left_pointer, *right = right_pointer;
    if (left->cost.weight != right->cost.weight)
        return left->cost.weight > right->cost.weight ? -1 : 1;
    return (left->order > right->order) - (left->order < right->order);
}

static bool find_wakers(struct printer *printer)
{
    const struct us_tally *tally = printer->report->tally;
    if (!mark_subject(printer) ||
        !us_calltree_init(&printer->tree,
                          (struct us_calltree_options){.thread_roots = true, .lines = true}) ||
        !(printer->leaves = us_calltree_add(&printer->tree, tally, us_tally_waker_event(tally))))
        return false;
    /* Where no waker is the user's own code, as with a timer, the stacks stay whole. */
    const char *own = printer->report->options->own;
    struct us_error error;
    if (own && !us_keep_own_code(&printer->tree, tally, printer->leaves, own, NULL, &error) &&
        error.status == US_ERROR_MEMORY)
        return false;
    for (uint32_t i = 0; i < tally->rows.count; i++)
        if (is_blocked_under_subject(printer, i))
            us_cost_add(&printer->blocked, (struct us_cost){tally->rows.items[i].samples,
                                                            tally->rows.items[i].weight});
    for (size_t i = 0; i < tally->wakings.count; i++)
        if (is_blocked_under_subject(printer, tally->wakings.items[i].wait) &&
            !add_waking(printer, &tally->wakings.items[i]))
            return false;
    return follow_queues(printer);
}

static double share_of(const struct printer *printer, uint64_t weight)
{
    return us_percent((double)weight, (double)printer->blocked.weight);
}

static void put_cost(const struct printer *printer, struct us_cost cost)
{
    const struct us_terminal *terminal = printer->report->terminal;
    char time[US_NUMBER_SIZE], samples[US_NUMBER_SIZE];
    us_put_char(terminal->sink, '\n');
    us_put_share(terminal, share_of(printer, cost.weight), true);
    us_put_format(terminal->sink, " %8s", us_format_cost(time, (double)cost.weight, true));
    if (cost.samples)
        us_put_format(terminal->sink, " in %s sample%s", us_format_count(samples, cost.samples),
                      cost.samples == 1 ? "" : "s");
    us_put(terminal->sink, ", ");
}

static void put_frame(const struct printer *printer, uint32_t node)
{
    const struct us_terminal *terminal = printer->report->terminal;
    const struct us_calltree *tree = &printer->tree;
    const struct us_call_site *site = us_calltree_site(tree, node);
    const char *name = us_calltree_text(tree, us_calltree_function(tree, node)->name);
    us_put_format(terminal->sink, "%*s", INDENT, "");
    size_t used = INDENT + us_put_cell(terminal, (struct us_cell){name, US_CELL_FUNCTION},
                                       us_terminal_room(terminal, INDENT));
    if (site->file) {
        char line[sizeof ":4294967295"];
        used += 2 + (size_t)snprintf(line, sizeof line, ":%" PRIu32, site->line);
        struct us_cell file = {us_short_path(us_calltree_text(tree, site->file)), US_CELL_PATH};
        us_put_style(terminal, US_STYLE_FAINT);
        us_put(terminal->sink, "  ");
        us_put_cell(terminal, file, us_terminal_room(terminal, used));
        us_put(terminal->sink, line);
        us_put_style(terminal, US_STYLE_PLAIN);
    }
    us_put_char(terminal->sink, '\n');
}

static void put_waker(const struct printer *printer, const struct waker *waker, const char *verb)
{
    const struct us_terminal *terminal = printer->report->terminal;
    const struct us_trie_node *nodes = printer->tree.trie.nodes.items;
    put_cost(printer, waker->cost);
    us_put(terminal->sink, verb);
    us_put_style(terminal, US_STYLE_BOLD);
    us_put_text(terminal->sink, waker->thread->comm);
    us_put_style(terminal, US_STYLE_PLAIN);
    if (waker->several_threads)
        us_put(terminal->sink, " (several threads)");
    else if (waker->thread->tid && waker->thread->tid != US_NO_TASK)
        us_put_format(terminal->sink, " (thread %" PRIu32 ")", waker->thread->tid);
    us_put_char(terminal->sink, '\n');
    for (uint32_t node = waker->node; nodes[node].parent != US_TRIE_ROOT; node = nodes[node].parent)
        put_frame(printer, node);
}

static void put_wakers(struct printer *printer, const char *verb)
{
    const struct us_report *report = printer->report;
    size_t count = printer->wakers.count;
    if (count)
        qsort(printer->wakers.items, count, sizeof(struct waker), by_weight);
    while (count && share_of(printer, printer->wakers.items[count - 1].cost.weight) <
                        report->options->least_percent)
        count--;
    for (size_t i = 0; i < us_terminal_rows(report->terminal, count); i++)
        put_waker(printer, &printer->wakers.items[i], verb);
    us_put_rows_left(report->terminal, count);
}

static void put_all(struct printer *printer)
{
    struct us_sink *sink = printer->report->terminal->sink;
    struct us_cost blocked = printer->blocked, explained = printer->explained;
    char time[US_NUMBER_SIZE];
    if (!blocked.weight) {
        us_put(sink, "No thread was blocked under it.\n");
        return;
    }
    us_put_format(sink, "Threads were blocked under it for %s, of which:\n",
                  us_format_cost(time, (double)blocked.weight, true));
    put_wakers(printer, "woken by ");
    if (explained.weight < blocked.weight) {
        put_cost(printer, (struct us_cost){blocked.samples - explained.samples,
                                           blocked.weight - explained.weight});
        us_put(sink, "with no waker on record\n");
    }
    if (share_of(printer, printer->passed_on) < QUEUES_MATTER_PERCENT)
        return;
    us_put(sink, "\nThreads queued for a lock, and woke one another. Followed back:\n");
    for (size_t i = 0; i < printer->wakers.count; i++)
        printer->wakers.items[i].cost =
            (struct us_cost){.weight = printer->wakers.items[i].at_head};
    put_wakers(printer, "held up by ");
}

bool us_put_report_wakers(const struct us_report *report)
{
    struct printer printer = {.report = report};
    bool found = find_wakers(&printer);
    if (found)
        put_all(&printer);
    us_map_free(&printer.waker_by_node);
    us_vec_free(&printer.wakers);
    free(printer.is_under_subject);
    free(printer.leaves);
    us_calltree_free(&printer.tree);
    return found;
}
