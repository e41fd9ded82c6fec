#include "output/formats/folded.h"

#include "analysis/calltree.h"
#include "output/escape.h"
#include "output/units.h"

struct folder {
    const struct us_calltree *tree;
    bool counts;
    struct us_sink labels; /* each name, escaped once, with the semicolon that precedes it */
    struct span {
        size_t start, size;
    } * spans;            /* by string number; empty until needed */
    struct us_sink line;  /* the labels from the root to the current node */
    US_VEC(size_t) marks; /* the length of `line` before each of them */
};

static bool enter(struct folder *folder, uint32_t node)
{
    uint32_t name = us_calltree_function(folder->tree, node)->name;
    struct span *span = &folder->spans[name];
    if (!span->size) {
        span->start = folder->labels.used;
        us_put_char(&folder->labels, ';');
        us_put_folded_text(&folder->labels, us_calltree_text(folder->tree, name));
        span->size = folder->labels.used - span->start;
    }
    if (folder->labels.system_error || !us_vec_push(&folder->marks, folder->line.used))
        return false;
    us_put_bytes(&folder->line, folder->labels.buffer + span->start, span->size);
    return !folder->line.system_error;
}

static bool fold(struct folder *folder, const struct us_costs *costs, struct us_sink *sink)
{
    const struct us_trie *trie = &folder->tree->trie;
    uint32_t closed;
    for (uint32_t node = us_trie_next(trie, US_TRIE_ROOT, true, &closed); node != US_NONE;
         node = us_trie_next(trie, node, true, &closed)) {
        if (closed) {
            folder->marks.count -= closed;
            folder->line.used = folder->marks.items[folder->marks.count];
        }
        if (!enter(folder, node))
            return false;
        if (!costs[node].self.samples)
            continue;
        us_put_bytes(sink, folder->line.buffer + 1, folder->line.used - 1);
        us_put_char(sink, ' ');
        us_put_decimal(sink, folder->counts ? costs[node].self.samples : costs[node].self.weight);
        us_put_char(sink, '\n');
    }
    return true;
}

static bool write_stacks(const struct us_tally *tally, bool counts, struct us_sink *sink,
                         struct us_error *error)
{
    struct us_calltree tree;
    struct us_costs *costs =
        us_calltree_build(&tree, tally, (struct us_calltree_options){.thread_roots = true});
    struct folder folder = {.tree = &tree,
                            .counts = counts,
                            .spans = calloc(tree.strings.all.count + 1, sizeof *folder.spans)};
    us_sink_open_memory(&folder.labels);
    us_sink_open_memory(&folder.line);
    bool folded = costs && folder.spans && fold(&folder, costs, sink);
    if (!tally->recording->complete)
        us_put(sink, US_CUT_SHORT_LABEL " 0\n");
    us_sink_discard(&folder.labels);
    us_sink_discard(&folder.line);
    us_vec_free(&folder.marks);
    free(folder.spans);
    free(costs);
    us_calltree_free(&tree);
    return folded || us_fail_memory(error);
}

bool us_write_folded(const struct us_tally *tally, struct us_sink *sink, struct us_error *error)
{
    return write_stacks(tally, false, sink, error);
}

bool us_write_folded_counts(const struct us_tally *tally, struct us_sink *sink,
                            struct us_error *error)
{
    return write_stacks(tally, true, sink, error);
}
