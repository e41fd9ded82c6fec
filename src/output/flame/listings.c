#include "output/flame/listings.h"

#include "analysis/annotate/annotate.h"
#include "analysis/function_search.h"
#include "output/escape.h"
#include "output/text/annotation.h"

#include <inttypes.h>

enum {
    MOST_HOTTEST = 10,
    MOST_ATTEMPTS = 20, /* the kernel's functions and generated ones mostly cannot be listed */
    LEAST_PERCENT = 1,
    MOST_INSTRUCTIONS = 2000,
};

struct lister {
    struct us_sink *sink;
    const struct us_tally *tally;
    const struct us_calltree *tree;
    const uint32_t *leaves;
    const struct us_listing_options *options;
    bool *listed, *chosen; /* by function */
    size_t count;
};

/* For a jump within the listing, the row that it leads to. */
static uint32_t target_row(const struct us_annotation *annotation, const struct us_piece *piece,
                           const struct us_instruction *instruction)
{
    uint32_t target = instruction->transfer == US_JUMP
                          ? us_instruction_at(annotation, piece, instruction->target)
                          : US_NONE;
    return target == US_NONE ? US_NONE : annotation->instructions.items[target].row;
}

static bool put_rows(struct us_sink *sink, const struct us_annotation *annotation)
{
    struct us_sink text;
    us_sink_open_memory(&text);
    const struct us_piece *piece = annotation->pieces.items;
    for (size_t i = 0; i < annotation->rows.count && !text.system_error; i++) {
        const struct us_annotation_row *row = &annotation->rows.items[i];
        text.used = 0;
        us_put_annotation_code(&(struct us_terminal){&text, .unicode = true}, annotation, i);
        us_put_char(&text, '\0');
        us_put_format(sink, "%s[%d,", i ? "," : "", (int)row->kind);
        us_put_script_json(sink, text.system_error ? "" : text.buffer);
        if (row->kind == US_ROW_PIECE)
            piece = &annotation->pieces.items[row->item];
        if (row->kind == US_ROW_INSTRUCTION) {
            const struct us_instruction *instruction = &annotation->instructions.items[row->item];
            us_put_format(sink, ",\"%" PRIx64 "\",%" PRId32, instruction->address,
                          (int32_t)target_row(annotation, piece, instruction));
        }
        us_put_char(sink, ']');
    }
    bool has_memory = !text.system_error;
    us_sink_discard(&text);
    return has_memory;
}

/* Each is a step through the page's rows of samples, then a row of the listing with a bit for self.
 */
static void put_charges(const struct lister *lister, const struct us_annotation *annotation)
{
    const char *separator = "";
    for (uint32_t i = 0, row = 0; i < annotation->charges.count; i++) {
        const struct us_charge *charge = &annotation->charges.items[i];
        /* The first row is a heading, so a charge to it counts only towards the whole. */
        uint32_t step = 0, line = charge->instruction == US_NONE
                                      ? 0
                                      : annotation->instructions.items[charge->instruction].row;
        if (line == US_NONE || lister->leaves[charge->row] == US_NONE)
            continue;
        while (row < charge->row)
            step += lister->leaves[row++] != US_NONE;
        us_put_format(lister->sink, "%s%" PRIu32 ",%" PRIu32, separator, step,
                      line << 1 | charge->is_self);
        separator = ",";
    }
}

static void put_source_troubles(const struct lister *lister, const struct us_annotation *annotation)
{
    const char *separator = "";
    for (size_t i = 0; i < annotation->files.count; i++) {
        const struct us_annotated_file *file = &annotation->files.items[i];
        if (file->text.state == US_SOURCE_FOUND)
            continue;
        char note[1024];
        snprintf(note, sizeof note, "%.700s %s", file->path, us_source_trouble(file->text.state));
        us_put(lister->sink, separator);
        us_put_script_json(lister->sink, note);
        separator = ",";
    }
}

/* After a failure, the listing is only its cause. */
static bool put_listing(struct lister *lister, uint32_t function, bool with_text,
                        struct us_error *error)
{
    struct us_sink *sink = lister->sink;
    struct us_annotation_options options = {lister->options->places,
                                            .most_instructions = MOST_INSTRUCTIONS,
                                            .no_text = !with_text, .by_row = true};
    struct us_annotation annotation;
    lister->listed[function] = lister->chosen[function] = true;
    bool done =
        us_annotate(&annotation, lister->tally, lister->tree, lister->chosen, &options, error);
    lister->chosen[function] = false;
    if (!done)
        us_annotation_free(&annotation);
    us_put_format(sink, "%s{\"func\":%" PRIu32 ",\"notes\":[", lister->count++ ? ",\n" : "",
                  function);
    if (!done)
        us_put_script_json(sink, error->message);
    if (with_text)
        put_source_troubles(lister, &annotation);
    else if (annotation.files.count)
        us_put(sink, "\"For the source text, make the page with --source.\"");
    us_put(sink, "],\"charges\":[");
    put_charges(lister, &annotation);
    us_put(sink, "],\"rows\":[");
    done = (put_rows(sink, &annotation) || us_fail_memory(error)) && done;
    us_put(sink, "]}");
    us_annotation_free(&annotation);
    return done;
}

static bool put_named(struct lister *lister, struct us_error *error)
{
    const struct us_calltree *tree = lister->tree;
    struct us_costs *by_node = us_calltree_costs(tree, lister->tally, lister->leaves);
    struct us_costs *costs = by_node ? us_calltree_function_costs(tree, by_node) : NULL;
    free(by_node);
    bool done = costs || us_fail_memory(error);
    for (size_t name = 0; done && name < lister->options->name_count; name++) {
        uint32_t heaviest;
        bool *found = us_find_function(tree, costs, lister->options->names[name], &heaviest, error);
        done = found;
        for (uint32_t i = 0; done && i < tree->functions.count; i++)
            done = !found[i] || lister->listed[i] || put_listing(lister, i, true, error);
        free(found);
    }
    free(costs);
    return done;
}

/* By function, with that of the calls inlined into it. Null when memory runs out. */
static uint64_t *self_weights(const struct lister *lister)
{
    const struct us_calltree *tree = lister->tree;
    uint64_t *weights = calloc(tree->functions.count + 1, sizeof *weights);
    for (size_t i = 0; weights && i < lister->tally->rows.count; i++) {
        const struct us_row *row = &lister->tally->rows.items[i];
        uint32_t node = lister->leaves[i];
        if (node == US_NONE || row->event != lister->tally->event)
            continue;
        while (node != US_TRIE_ROOT && us_calltree_site(tree, node)->inlined)
            node = tree->trie.nodes.items[node].parent;
        if (node != US_TRIE_ROOT && us_calltree_function(tree, node)->binary)
            weights[us_calltree_site(tree, node)->function] += row->weight;
    }
    return weights;
}

static bool put_hottest(struct lister *lister, struct us_error *error)
{
    uint64_t *weights = self_weights(lister);
    bool has_memory = weights;
    for (size_t tried = 0, done = 0; has_memory && tried < MOST_ATTEMPTS && done < MOST_HOTTEST;
         tried++) {
        uint32_t top = 0;
        for (uint32_t i = 0; i < lister->tree->functions.count; i++)
            top = weights[i] > weights[top] ? i : top;
        if (!weights[top] || weights[top] < lister->tally->weight / 100 * LEAST_PERCENT)
            break;
        weights[top] = 0;
        if (lister->listed[top] ||
            put_listing(lister, top, lister->options->source_of_hottest, error))
            done++;
        else
            has_memory = error->status != US_ERROR_MEMORY;
    }
    free(weights);
    return has_memory || us_fail_memory(error);
}

bool us_put_listings(struct us_sink *sink, const struct us_tally *tally,
                     const struct us_calltree *tree, const uint32_t *leaves,
                     const struct us_listing_options *options, struct us_error *error)
{
    bool *flags = calloc(2 * tree->functions.count + 1, sizeof *flags);
    if (!flags)
        return us_fail_memory(error);
    struct lister lister = {
        sink, tally, tree, leaves, options, flags, .chosen = flags + tree->functions.count};
    us_put(sink, "<script type=\"application/json\" id=\"profile-code\">[");
    bool done = (!options->name_count || put_named(&lister, error)) &&
                (!options->hottest || put_hottest(&lister, error));
    us_put(sink, "]</script>\n");
    free(flags);
    return done;
}
