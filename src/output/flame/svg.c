/* The flame graph as a picture: the root on top, and the heaviest callee on the left. */
#include "output/flame/flame.h"

#include "analysis/function_name.h"
#include "analysis/own_code.h"
#include "analysis/paths.h"
#include "output/escape.h"
#include "output/units.h"

#include <inttypes.h>
#include <math.h>

/* Pixels. Positions across are worked out in tenths, since %f would follow the caller's locale. */
enum { WIDTH = 1200, MARGIN = 10, HEADER = 58, ROW = 16, TEXT_INSET = 3 };
enum { SPAN_TENTHS = (WIDTH - 2 * MARGIN) * 10, NARROWEST_TENTHS = 3, CHARACTER_TENTHS = 67 };

/* Colours, as 0xRRGGBB. */
enum {
    NEUTRAL = 0xdde1e7,
    WHITE = 0xffffff,
    USER = 0xf5a65b,
    KERNEL = 0x8fb8ee,
    JIT = 0x8fd19a,
    BROKEN = 0xf08a9b,
    BLOCKED = 0x9fd8dc,
    PREEMPTED = 0xc9b3e8,
    SLOWER = 0xf0705f,
    FASTER = 0x5c9ded,
};

struct box {
    uint32_t node, depth;
    unsigned left, width; /* in tenths */
};

struct picture {
    struct us_sink *sink;
    struct us_calltree *tree;
    const struct us_costs *costs;           /* that give the widths */
    const struct us_comparison *comparison; /* or null */
    const struct us_tally *tally;
    const struct us_event *event; /* null without samples */
    US_VEC(struct box) boxes;
    uint32_t depth;
    US_VEC(char) label;
};

static bool lay_out(struct picture *picture)
{
    const struct us_trie_node *nodes = picture->tree->trie.nodes.items;
    double whole = (double)picture->costs[US_TRIE_ROOT].total.weight;
    double scale = whole > 0 ? SPAN_TENTHS / whole : 0;
    if (!us_vec_push(&picture->boxes, (struct box){US_TRIE_ROOT, 0, 0, SPAN_TENTHS}))
        return false;
    for (size_t i = 0; i < picture->boxes.count; i++) {
        struct box parent = picture->boxes.items[i];
        picture->depth = parent.depth;
        double left = parent.left;
        for (uint32_t at = nodes[parent.node].first_child; at != US_NONE;
             at = nodes[at].next_sibling) {
            /* Weights that overflowed may claim more than the parent has. */
            double width = fmin((double)picture->costs[at].total.weight * scale, parent.width);
            if (width < NARROWEST_TENTHS)
                break;
            struct box box = {at, parent.depth + 1, (unsigned)left, (unsigned)lround(width)};
            if (!us_vec_push(&picture->boxes, box))
                return false;
            left += width;
        }
    }
    return true;
}

static unsigned blend(unsigned from, unsigned to, double share)
{
    unsigned result = 0;
    for (unsigned shift = 0; shift < 24; shift += 8)
        result |= (unsigned)((from >> shift & 255) * (1 - share) + (to >> shift & 255) * share)
                  << shift;
    return result;
}

static unsigned change_colour(struct us_change change)
{
    if (!change.significant)
        return NEUTRAL;
    double share = fabs(change.after - change.before) / fmax(change.after, change.before);
    return blend(NEUTRAL, change.after > change.before ? SLOWER : FASTER, 0.25 + 0.75 * share);
}

static unsigned box_colour(const struct picture *picture, uint32_t node)
{
    static const unsigned warm[] = {USER, 0xf0cb5c, 0xf4a070, 0xe3d262, 0xf5b95a};
    if (picture->comparison)
        return change_colour(us_comparison_node_change(picture->comparison, node));
    if (node == US_TRIE_ROOT)
        return NEUTRAL;
    const struct us_call_function *function = us_calltree_function(picture->tree, node);
    const unsigned by_kind[] = {
        [US_CALL_USER] = warm[us_hash_pair(function->binary, 0) % US_COUNT_OF(warm)],
        [US_CALL_KERNEL] = KERNEL,
        [US_CALL_JIT] = JIT,
        [US_CALL_THREAD] = NEUTRAL,
        [US_CALL_BROKEN] = BROKEN,
    };
    double paleness = us_calltree_site(picture->tree, node)->inlined
                          ? 0.55
                          : (double)(us_hash_pair(function->name, 0) % 16) / 100;
    unsigned waiting = function->wait == US_WAIT_PREEMPTED ? PREEMPTED : BLOCKED;
    return blend(function->wait ? waiting : by_kind[function->kind], WHITE, paleness);
}

static bool counts_time(const struct picture *picture)
{
    return picture->event && us_event_counts_time(picture->event);
}

static void put_change(const struct picture *picture, uint32_t node)
{
    char before[US_NUMBER_SIZE], after[US_NUMBER_SIZE], growth[US_NUMBER_SIZE];
    struct us_change change = us_comparison_node_change(picture->comparison, node);
    us_put_format(picture->sink, "%s before, %s after, %s%s",
                  us_format_cost(before, change.before, counts_time(picture)),
                  us_format_cost(after, change.after, counts_time(picture)),
                  us_format_growth(growth, change.before, change.after),
                  change.significant ? "" : ", within noise");
}

static void put_cost(const struct picture *picture, uint32_t node)
{
    if (picture->comparison) {
        put_change(picture, node);
        return;
    }
    char samples[US_NUMBER_SIZE], weight[US_NUMBER_SIZE];
    struct us_cost cost = picture->costs[node].total;
    us_put_format(
        picture->sink, "%s samples, %s%s, %.2f%%", us_format_count(samples, cost.samples),
        us_format_count(weight, cost.weight), counts_time(picture) ? " ns" : " events",
        us_percent((double)cost.weight, (double)picture->costs[US_TRIE_ROOT].total.weight));
}

/* Cuts `text`, which has room for an ellipsis, to `room` characters. Scopes go first. */
static const char *fit(char *text, size_t room)
{
    for (char *scope; strnlen(text, room + 1) > room && (scope = strstr(text, "::"));)
        text = scope + 2;
    if (strlen(text) > room) {
        size_t end = room - 1;
        while (end && (text[end] & 0xc0) == 0x80)
            end--;
        memcpy(text + end, "…", sizeof "…");
    }
    return text;
}

static void put_rectangle(struct us_sink *sink, const struct box *box, const char *fill)
{
    unsigned left = box->left + MARGIN * 10;
    unsigned width = box->width > 20 ? box->width - 5 : box->width;
    us_put_format(
        sink, "<rect x=\"%u.%u\" y=\"%" PRIu32 "\" width=\"%u.%u\" height=\"%d\" fill=\"%s\"/>",
        left / 10, left % 10, HEADER + box->depth * ROW, width / 10, width % 10, ROW - 1, fill);
}

static bool put_box(struct picture *picture, const struct box *box)
{
    struct us_sink *sink = picture->sink;
    const struct us_calltree *tree = picture->tree;
    bool root = box->node == US_TRIE_ROOT;
    struct us_call_site site = root ? (struct us_call_site){0} : *us_calltree_site(tree, box->node);
    const char *name =
        root ? "all" : us_calltree_text(tree, tree->functions.items[site.function].name);
    us_put(sink, "<g><title>");
    us_put_xml(sink, name);
    us_put(sink, " (");
    put_cost(picture, box->node);
    us_put_format(sink, "%s%s)</title>", site.inlined ? ", inlined" : "",
                  site.inferred  ? ", inferred"
                  : site.guessed ? ", guessed"
                                 : "");

    char fill[US_NUMBER_SIZE];
    snprintf(fill, sizeof fill, "#%06x", box_colour(picture, box->node));
    put_rectangle(sink, box, fill);
    if (site.guessed || site.inferred)
        put_rectangle(sink, box, "url(#guessed)");

    unsigned inset = TEXT_INSET * 10;
    size_t room = box->width > 2 * inset ? (box->width - 2 * inset) / CHARACTER_TENTHS : 0;
    if (room >= 3) {
        if (!us_vec_reserve(&picture->label, strlen(name) + sizeof "…"))
            return false;
        us_put_format(sink, "<text x=\"%u\" y=\"%" PRIu32 "\">",
                      box->left / 10 + MARGIN + TEXT_INSET, HEADER + box->depth * ROW + 11);
        us_put_xml(sink, fit(us_short_name(picture->label.items, name), room));
        us_put(sink, "</text>");
    }
    us_put(sink, "</g>\n");
    return true;
}

static void put_legend(const struct picture *picture)
{
    static const struct key {
        const char *name;
        unsigned colour;
    } kinds[] = {{"user", USER}, {"inlined", 0xfad6b5}, {"kernel", KERNEL},
                 {"JIT", JIT},   {"broken", BROKEN},    {"guessed", USER}},
      changes[] = {{"slower", SLOWER}, {"faster", FASTER}, {"within noise", NEUTRAL}};
    const struct key *keys = picture->comparison ? changes : kinds;
    size_t count = picture->comparison ? US_COUNT_OF(changes) : US_COUNT_OF(kinds);
    size_t left = MARGIN;
    for (const struct key *key = keys; key < keys + count; key++) {
        const char *shape = "y=\"36\" width=\"12\" height=\"12\"";
        us_put_format(picture->sink, "<rect x=\"%zu\" %s fill=\"#%06x\"/>", left, shape,
                      key->colour);
        if (strcmp(key->name, "guessed") == 0)
            us_put_format(picture->sink, "<rect x=\"%zu\" %s fill=\"url(#guessed)\"/>", left,
                          shape);
        us_put_format(picture->sink, "<text x=\"%zu\" y=\"46\">%s</text>\n", left + 16, key->name);
        left += 32 + strlen(key->name) * CHARACTER_TENTHS / 10;
    }
}

static bool is_complete(const struct picture *picture)
{
    const struct us_comparison *comparison = picture->comparison;
    bool complete = picture->tally->recording->complete;
    for (size_t i = 0; comparison && i < us_comparison_run_count(comparison); i++)
        complete &= comparison->sides[US_BEFORE].items[i].tally->recording->complete;
    return complete;
}

static void put_runs(struct us_sink *sink, const struct us_runs *runs)
{
    us_put_xml(sink, runs->items->tally->recording->name);
    if (runs->count > 1)
        us_put_format(sink, " and %zu more", runs->count - 1);
}

static void put_header(const struct picture *picture)
{
    struct us_sink *sink = picture->sink;
    uint32_t height = HEADER + (picture->depth + 1) * ROW + MARGIN;
    us_put_format(
        sink,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu32 "\" "
        "viewBox=\"0 0 %d %" PRIu32 "\" font-family=\"monospace\" font-size=\"11\" "
        "fill=\"#1b1f24\">\n"
        "<defs><pattern id=\"guessed\" width=\"6\" height=\"6\" "
        "patternUnits=\"userSpaceOnUse\" patternTransform=\"rotate(45)\">"
        "<rect width=\"2\" height=\"6\" fill=\"#fff\" opacity=\"0.7\"/></pattern></defs>\n"
        "<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
        "<text x=\"%d\" y=\"24\" font-size=\"14\">",
        WIDTH, height, WIDTH, height, MARGIN);
    if (picture->comparison) {
        put_runs(sink, &picture->comparison->sides[US_BEFORE]);
        us_put(sink, " → ");
        put_runs(sink, &picture->comparison->sides[US_AFTER]);
    } else {
        us_put_xml(sink, us_short_path(picture->tally->recording->name));
    }
    us_put(sink, ": ");
    if (picture->event) {
        us_put_xml(sink, picture->event->name);
        us_put(sink, ", ");
    }
    char cost[US_NUMBER_SIZE], samples[US_NUMBER_SIZE];
    struct us_cost whole = picture->costs[US_TRIE_ROOT].total;
    if (picture->comparison)
        put_change(picture, US_TRIE_ROOT);
    else
        us_put_format(sink, "%s in %s samples",
                      us_format_cost(cost, (double)whole.weight, counts_time(picture)),
                      us_format_count(samples, whole.samples));
    if (!is_complete(picture))
        us_put(sink, " <tspan fill=\"#c0182f\">" US_CUT_SHORT_LABEL "</tspan>");
    us_put(sink, "</text>\n");
    put_legend(picture);
}

static bool put_picture(struct picture *picture)
{
    bool written = us_trie_sort(&picture->tree->trie, picture->costs) && lay_out(picture);
    if (written)
        put_header(picture);
    for (size_t i = 0; written && i < picture->boxes.count; i++)
        written = put_box(picture, &picture->boxes.items[i]);
    us_put(picture->sink, "</svg>\n");
    us_vec_free(&picture->boxes);
    us_vec_free(&picture->label);
    return written;
}

/* Puts the paths from the running functions up in place of the tree's, as far as they can be drawn.
 * Returns their costs, to be freed; null when memory runs out. */
static struct us_costs *invert(struct us_calltree *tree, const struct us_costs *costs)
{
    struct us_paths paths = {0};
    struct us_cost whole = costs[US_TRIE_ROOT].total;
    uint32_t *sites = calloc(tree->functions.count + 1, sizeof *sites);
    if (!sites || !us_paths_up(&paths, tree, costs, NULL,
                               (double)whole.weight * NARROWEST_TENTHS / SPAN_TENTHS)) {
        free(sites);
        us_paths_free(&paths);
        return NULL;
    }
    for (uint32_t site = 0; site < tree->sites.count; site++) {
        sites[tree->sites.items[site].function] = site;
        tree->sites.items[site].inlined = tree->sites.items[site].guessed = false;
        tree->sites.items[site].inferred = false;
    }
    for (size_t node = US_TRIE_ROOT + 1; node < paths.trie.nodes.count; node++)
        paths.trie.nodes.items[node].key = sites[paths.trie.nodes.items[node].key];
    free(sites);
    us_trie_free(&tree->trie);
    tree->trie = paths.trie;
    paths.costs.items[US_TRIE_ROOT].total = whole;
    return paths.costs.items;
}

bool us_write_flame_svg(const struct us_tally *tally, struct us_flame_options options,
                        struct us_sink *sink, struct us_error *error)
{
    struct us_calltree tree;
    struct us_calltree_options detail = {
        .thread_roots = !options.inverted, .marks = true, .lines = options.own};
    uint32_t *leaves =
        us_calltree_init(&tree, detail) ? us_calltree_add(&tree, tally, tally->event) : NULL;
    bool ready =
        (leaves || us_fail_memory(error)) &&
        (!options.own || !tally->rows.count ||
         (us_keep_own_code(&tree, tally, leaves, options.own, NULL, error) &&
          (us_calltree_forget_lines(&tree, leaves, tally->rows.count) || us_fail_memory(error))));
    struct us_costs *costs = ready ? us_calltree_costs(&tree, tally, leaves) : NULL;
    struct us_costs *inverted = costs && options.inverted ? invert(&tree, costs) : NULL;
    struct picture picture = {.sink = sink,
                              .tree = &tree,
                              .costs = options.inverted ? inverted : costs,
                              .tally = tally,
                              .event = us_shown_event(tally)};
    bool written = ready && ((picture.costs && put_picture(&picture)) || us_fail_memory(error));
    free(inverted);
    free(costs);
    free(leaves);
    us_calltree_free(&tree);
    return written;
}

bool us_write_diff_svg(struct us_comparison *comparison, struct us_sink *sink,
                       struct us_error *error)
{
    const struct us_runs *after = &comparison->sides[US_AFTER];
    size_t count = comparison->tree.trie.nodes.count;
    struct us_costs *costs = calloc(count, sizeof *costs);
    for (const struct us_compared *run = after->items; costs && run < after->items + after->count;
         run++)
        for (size_t node = 0; node < count; node++)
            us_cost_add(&costs[node].total, run->node_costs[node].total);
    struct picture picture = {.sink = sink,
                              .tree = &comparison->tree,
                              .costs = costs,
                              .comparison = comparison,
                              .tally = after->items->tally,
                              .event = after->items->event};
    bool written = costs && put_picture(&picture);
    free(costs);
    return written || us_fail_memory(error);
}
