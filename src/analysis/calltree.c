#include "analysis/calltree.h"

#include "base/table.h"
#include "profile/gaps.h"
#include "profile/wait_rows.h"

enum { RECENT_FUNCTIONS = 1 << 13 };

enum certainty { CERTAIN, GUESSED, INFERRED, CERTAINTIES };

/* The state of one us_calltree_add(). Numbers that are not known yet are zero. */
struct adder {
    struct us_calltree *tree;
    const struct us_tally *tally;
    /* For each location and certainty: its one site, or where its several start. */
    struct span {
        uint32_t first, count;
    } (*spans)[CERTAINTIES];
    US_VEC(uint32_t) sites; /* outermost first */
    /* For each of the tally's nodes: ours, under the root that it was last seen under. */
    struct placement {
        uint32_t root_plus_one, node;
    } * placements;
    /* By its label, which the locations in one function share. */
    struct recent_function {
        const struct us_label *label;
        uint32_t kind, number_plus_one;
    } * recent_functions;
    uint32_t *thread_roots;
    US_VEC(uint32_t) path;
};

static uint32_t string_number(struct us_calltree *tree, const char *text)
{
    return text ? us_strings_number(&tree->strings, text, strlen(text)) : 0;
}

bool us_calltree_init(struct us_calltree *tree, struct us_calltree_options options)
{
    *tree = (struct us_calltree){.options = options};
    return us_trie_init(&tree->trie) && string_number(tree, "") != US_NONE;
}

void us_calltree_free(struct us_calltree *tree)
{
    us_trie_free(&tree->trie);
    us_vec_free(&tree->sites);
    us_vec_free(&tree->functions);
    us_strings_free(&tree->strings);
    us_map_free(&tree->site_numbers);
    us_map_free(&tree->function_numbers);
}

static uint32_t function_number(struct us_calltree *tree, const char *label, uint32_t binary,
                                enum us_call_kind kind)
{
    bool by_name = tree->options.across_builds;
    struct us_call_function function = {
        .name = string_number(tree, label), .binary = binary, .kind = kind};
    if (function.name == US_NONE || binary == US_NONE)
        return US_NONE;
    uint32_t *number = us_map_at(&tree->function_numbers, (uint64_t)function.name << 8 | kind,
                                 by_name ? 0 : binary);
    if (number && *number == US_NONE && us_vec_push(&tree->functions, function))
        *number = (uint32_t)tree->functions.count - 1;
    return number ? *number : US_NONE;
}

static uint32_t site_number(struct us_calltree *tree, struct us_call_site site)
{
    if (site.function == US_NONE || site.file == US_NONE)
        return US_NONE;
    uint64_t marks = (uint64_t)site.inferred << 2 | (uint64_t)site.inlined << 1 | site.guessed;
    uint32_t *number = us_map_at(&tree->site_numbers, (uint64_t)site.function << 3 | marks,
                                 (uint64_t)site.file << 32 | site.line);
    if (number && *number == US_NONE && us_vec_push(&tree->sites, site))
        *number = (uint32_t)tree->sites.count - 1;
    return number ? *number : US_NONE;
}

static uint32_t add_stand_in(struct us_calltree *tree, uint32_t parent, uint32_t function)
{
    uint32_t site = site_number(tree, (struct us_call_site){.function = function});
    return site == US_NONE ? US_NONE : us_trie_child(&tree->trie, parent, site);
}

uint32_t us_calltree_add_marker(struct us_calltree *tree, uint32_t parent, const char *label,
                                enum us_call_kind kind)
{
    return add_stand_in(tree, parent, function_number(tree, label, 0, kind));
}

uint32_t us_calltree_add_wait(struct us_calltree *tree, uint32_t parent, uint32_t call,
                              enum us_wait wait)
{
    struct us_call_site site = {0};
    struct us_call_function function = {0};
    if (call != US_TRIE_ROOT && us_calltree_function(tree, call)->label) {
        site = *us_calltree_site(tree, call);
        function = *us_calltree_function(tree, call);
    }
    struct us_arena scratch = {0};
    const char *label = us_wait_label(
        &scratch, function.label ? us_calltree_text(tree, function.name) : NULL, wait);
    site.function = label ? function_number(tree, label, function.binary, function.kind) : US_NONE;
    site.inlined = site.guessed = false;
    us_arena_free(&scratch);
    uint32_t number = site_number(tree, site);
    if (number == US_NONE)
        return US_NONE;
    tree->functions.items[site.function].wait = wait;
    return us_trie_child(&tree->trie, parent, number);
}

static enum us_call_kind kind_of(const struct us_location *location, bool kernel)
{
    if (kernel)
        return US_CALL_KERNEL;
    if (location->interpreted)
        return US_CALL_JIT;
    const struct us_object *object = location->binary ? location->binary->object : NULL;
    return object && us_object_key(object)->kind == US_OBJECT_JIT ? US_CALL_JIT : US_CALL_USER;
}

static uint32_t function_of(struct adder *adder, const struct us_location *location,
                            const struct us_line *line, enum us_call_kind kind)
{
    const char *binary = location->binary ? location->binary->name : NULL;
    uint64_t hash = us_hash_pair((uintptr_t)line->label, 0);
    struct recent_function *recent = &adder->recent_functions[hash % RECENT_FUNCTIONS];
    if (!recent->number_plus_one || recent->label != line->label || recent->kind != kind) {
        uint32_t number = function_number(adder->tree, line->label->text,
                                          string_number(adder->tree, binary), kind);
        if (number == US_NONE)
            return US_NONE;
        /* An inlined copy has no symbols, and so no aliases. */
        const struct us_label **label = &adder->tree->functions.items[number].label;
        if (!*label || !*(*label)->aliases)
            *label = line->label;
        *recent = (struct recent_function){line->label, kind, number + 1};
    }
    return recent->number_plus_one - 1;
}

/* How many of a location's lines are shown, from the outermost. */
static uint32_t shown_lines(const struct us_calltree *tree, const struct us_location *location)
{
    return tree->options.without_inlined ? 1 : location->line_count;
}

static bool add_sites(struct adder *adder, const struct us_location *location, bool kernel,
                      enum certainty certainty)
{
    struct us_calltree *tree = adder->tree;
    enum us_call_kind kind = kind_of(location, kernel);
    for (uint32_t i = location->line_count;
         i-- > location->line_count - shown_lines(tree, location);) {
        const struct us_line *line = &location->lines[i];
        struct us_call_site site = {
            .function = function_of(adder, location, line, kind),
            .inlined = tree->options.marks && i + 1 < location->line_count,
            .guessed = certainty == GUESSED,
            .inferred = certainty == INFERRED,
        };
        if (tree->options.lines && line->file) {
            site.file = string_number(tree, line->file);
            site.line = line->line;
        }
        uint32_t number = site_number(tree, site);
        if (number == US_NONE || !us_vec_push(&adder->sites, number))
            return false;
    }
    return true;
}

static enum certainty certainty_of(const struct us_node *frame)
{
    if (frame->via == US_VIA_INFERRED)
        return INFERRED;
    return frame->via == US_VIA_FP || frame->via == US_VIA_STITCHED ? GUESSED : CERTAIN;
}

/* Adds a physical frame and the calls inlined into it; returns the innermost. */
static uint32_t add_frame(struct adder *adder, uint32_t parent, const struct us_node *frame)
{
    const struct us_location *location = &adder->tally->locations[frame->location];
    enum certainty certainty = adder->tree->options.marks ? certainty_of(frame) : CERTAIN;
    struct span *span = &adder->spans[frame->location][certainty];
    if (!span->count) {
        *span = (struct span){(uint32_t)adder->sites.count, shown_lines(adder->tree, location)};
        if (!add_sites(adder, location, frame->kernel, certainty))
            return US_NONE;
        if (span->count == 1)
            span->first = adder->sites.items[--adder->sites.count];
    }
    const uint32_t *sites = span->count == 1 ? &span->first : &adder->sites.items[span->first];
    for (uint32_t i = 0; i < span->count; i++)
        parent = us_trie_child(&adder->tree->trie, parent, sites[i]);
    return parent;
}

static uint32_t add_root(struct adder *adder, const struct us_row *row)
{
    struct us_calltree *tree = adder->tree;
    uint32_t *root = &adder->thread_roots[row->thread];
    if (tree->options.thread_roots && !*root)
        *root = us_calltree_add_marker(
            tree, US_TRIE_ROOT, adder->tally->threads.items[row->thread].comm, US_CALL_THREAD);
    if (!us_end_is_broken(row->end))
        return *root;
    char label[US_LABEL_SIZE];
    return us_calltree_add_marker(tree, *root, us_broken_label(row->end, label), US_CALL_BROKEN);
}

/* `leaf` is where the row's frames end. */
static uint32_t add_wait(struct adder *adder, const struct us_row *row, uint32_t leaf)
{
    struct us_calltree *tree = adder->tree;
    uint32_t frame = us_waiting_call(adder->tally->nodes, row),
             call = adder->placements[frame].node;
    const struct us_location *location =
        &adder->tally->locations[adder->tally->nodes.items[frame].location];
    /* A frame is placed at the innermost of its lines that is shown. */
    size_t depth = (size_t)(us_location_physical(location) - us_waiting_line(location, row->wait));
    for (size_t shown = shown_lines(tree, location); shown > depth + 1; shown--)
        call = tree->trie.nodes.items[call].parent;
    return us_calltree_add_wait(tree, leaf, call, row->wait);
}

static uint32_t add_row(struct adder *adder, const struct us_row *row)
{
    const struct us_node *frames = adder->tally->nodes.items;
    uint32_t root = add_root(adder, row);
    if (root == US_NONE)
        return US_NONE;
    if (row->node == US_NONE && row->wait)
        return us_calltree_add_wait(adder->tree, root, root, row->wait);
    if (row->node == US_NONE) {
        /* The thread's name is all that tells whose time this is, so it stands for the binary. */
        uint32_t program =
            string_number(adder->tree, adder->tally->threads.items[row->thread].comm);
        return add_stand_in(
            adder->tree, root,
            function_number(adder->tree, US_NO_FRAMES_LABEL, program, US_CALL_USER));
    }

    uint32_t at = row->node;
    for (; at != US_NONE && adder->placements[at].root_plus_one != root + 1;
         at = frames[at].parent) {
        __builtin_prefetch(adder->spans[frames[at].location]);
        if (!us_vec_push(&adder->path, at))
            return US_NONE;
    }
    uint32_t node = at == US_NONE ? root : adder->placements[at].node;
    while (adder->path.count && node != US_NONE) {
        at = adder->path.items[--adder->path.count];
        node = add_frame(adder, node, &frames[at]);
        adder->placements[at] = (struct placement){root + 1, node};
    }
    return row->wait && node != US_NONE ? add_wait(adder, row, node) : node;
}

uint32_t *us_calltree_add(struct us_calltree *tree, const struct us_tally *tally, uint32_t event)
{
    struct adder adder = {
        .tree = tree,
        .tally = tally,
        .spans = us_table_alloc(tally->location_count + 1, sizeof *adder.spans),
        .placements = us_table_alloc(tally->nodes.count + 1, sizeof *adder.placements),
        .recent_functions = us_table_alloc(RECENT_FUNCTIONS, sizeof *adder.recent_functions),
        .thread_roots = calloc(tally->threads.count + 1, sizeof *adder.thread_roots),
    };
    uint32_t *leaves = calloc(tally->rows.count + 1, sizeof *leaves);
    bool added =
        leaves && adder.spans && adder.placements && adder.recent_functions && adder.thread_roots;
    for (size_t i = 0; added && i < tally->rows.count; i++) {
        const struct us_row *row = &tally->rows.items[i];
        bool wanted = event == US_EVERY_EVENT || event == row->event;
        leaves[i] = wanted ? add_row(&adder, row) : US_NONE;
        added = !wanted || leaves[i] != US_NONE;
    }
    us_vec_free(&adder.path);
    us_vec_free(&adder.sites);
    free(adder.thread_roots);
    free(adder.recent_functions);
    free(adder.placements);
    free(adder.spans);
    if (added)
        return leaves;
    free(leaves);
    return NULL;
}

bool us_calltree_forget_lines(struct us_calltree *tree, uint32_t *leaves, size_t count)
{
    struct us_trie old = tree->trie;
    uint32_t *places = calloc(old.nodes.count, sizeof *places);
    bool merged = us_trie_init(&tree->trie) && places;
    for (size_t node = US_TRIE_ROOT + 1; merged && node < old.nodes.count; node++) {
        struct us_call_site site = tree->sites.items[old.nodes.items[node].key];
        site.file = site.line = 0;
        uint32_t key = site_number(tree, site);
        places[node] = us_trie_child(&tree->trie, places[old.nodes.items[node].parent], key);
        merged = key != US_NONE && places[node] != US_NONE;
    }
    for (size_t i = 0; merged && i < count; i++)
        leaves[i] = leaves[i] == US_NONE ? US_NONE : places[leaves[i]];
    free(places);
    us_trie_free(&old);
    return merged;
}

struct us_costs *us_calltree_costs(const struct us_calltree *tree, const struct us_tally *tally,
                                   const uint32_t *leaves)
{
    struct us_costs *costs = us_table_alloc(tree->trie.nodes.count, sizeof *costs);
    if (!costs)
        return NULL;
    for (size_t i = 0; i < tally->rows.count; i++) {
        const struct us_row *row = &tally->rows.items[i];
        if (leaves[i] != US_NONE)
            us_cost_add(&costs[leaves[i]].self, (struct us_cost){row->samples, row->weight});
    }
    us_trie_add_up(&tree->trie, costs);
    return costs;
}

struct us_costs *us_calltree_build(struct us_calltree *tree, const struct us_tally *tally,
                                   struct us_calltree_options options)
{
    uint32_t *leaves =
        us_calltree_init(tree, options) ? us_calltree_add(tree, tally, tally->event) : NULL;
    struct us_costs *costs = leaves ? us_calltree_costs(tree, tally, leaves) : NULL;
    free(leaves);
    return costs;
}

struct us_costs *us_calltree_function_costs(const struct us_calltree *tree,
                                            const struct us_costs *costs)
{
    uint32_t *groups = calloc(tree->trie.nodes.count, sizeof *groups);
    if (!groups)
        return NULL;
    groups[US_TRIE_ROOT] = US_NONE;
    for (uint32_t node = US_TRIE_ROOT + 1; node < tree->trie.nodes.count; node++)
        groups[node] = us_calltree_site(tree, node)->function;
    struct us_costs *sums = us_trie_group(&tree->trie, costs, groups, tree->functions.count);
    free(groups);
    return sums;
}
