#include "analysis/comparison.h"

#include "analysis/builds.h"
#include "profile/sum.h"
#include "source/event_kind.h"

#include <math.h>

/* The runs of both sides lie in one array. */
static struct us_compared *all_runs(const struct us_comparison *comparison)
{
    return comparison->sides[US_BEFORE].items;
}

/* Returns the first run that has no samples of `event`; null if all have. */
static const struct us_compared *try_event(struct us_comparison *comparison,
                                           const struct us_event *event)
{
    struct us_compared *runs = all_runs(comparison);
    for (size_t i = 0; i < us_comparison_run_count(comparison); i++)
        if (!(runs[i].event = us_tally_find_event(runs[i].tally, event)))
            return &runs[i];
    return NULL;
}

static bool choose_events(struct us_comparison *comparison, struct us_error *error)
{
    const struct us_compared *runs = all_runs(comparison);
    for (size_t i = 0; i < us_comparison_run_count(comparison); i++)
        if (runs[i].tally->event == US_NONE)
            return us_fail(error, US_ERROR_FORMAT, "%s has no samples to compare",
                           runs[i].tally->recording->name);
    const struct us_tally *first = runs->tally;
    bool *sampled = calloc(first->recording->events.count, sizeof *sampled), found = false;
    if (!sampled)
        return us_fail_memory(error);
    for (size_t i = 0; i < first->rows.count; i++)
        sampled[first->rows.items[i].event] = true;
    for (size_t i = 0; !found && i < first->recording->events.count; i++)
        found = sampled[i] && !try_event(comparison, first->recording->events.items[i]);
    free(sampled);
    if (found)
        return true;
    const struct us_tally *other = try_event(comparison, us_shown_event(first))->tally;
    return us_fail(error, US_ERROR_FORMAT,
                   "%s samples %s and %s samples %s: they cannot be compared. Record both with the "
                   "same -e",
                   first->recording->name, us_shown_event(first)->name, other->recording->name,
                   us_shown_event(other)->name);
}

static bool match_names(struct us_comparison *comparison)
{
    size_t count = us_comparison_run_count(comparison);
    const struct us_tally **tallies = calloc(count, sizeof(struct us_tally *));
    for (size_t i = 0; tallies && i < count; i++)
        tallies[i] = all_runs(comparison)[i].tally;
    struct us_builds builds = {tallies, comparison->sides[US_BEFORE].count, count};
    bool matched = tallies && us_tallies_label_alike(tallies, count) &&
                   us_builds_match_unnamed(&builds, &comparison->labels) &&
                   us_builds_differ_in_debug_info(&builds, &comparison->without_inlined);
    free(tallies);
    return matched;
}

static bool build_tree(struct us_comparison *comparison, bool detailed)
{
    struct us_calltree *tree = &comparison->tree;
    struct us_compared *runs = all_runs(comparison);
    /* No thread roots: a renamed program renames its threads. */
    struct us_calltree_options options = {.across_builds = true,
                                          .marks = detailed,
                                          .lines = detailed,
                                          .without_inlined = comparison->without_inlined};
    if (!us_calltree_init(tree, options))
        return false;
    /* The newer side goes first, so that a function shows the binary that it is in now. */
    for (size_t i = us_comparison_run_count(comparison); i-- > 0;)
        if (!(runs[i].leaves = us_calltree_add(tree, runs[i].tally, runs[i].event->index)))
            return false;
    for (struct us_compared *run = runs; run < runs + us_comparison_run_count(comparison); run++)
        if (!(run->node_costs = us_calltree_costs(tree, run->tally, run->leaves)) ||
            !(run->function_costs = us_calltree_function_costs(tree, run->node_costs)))
            return false;
    return true;
}

static bool has_function(const struct us_runs *runs, uint32_t function)
{
    for (size_t i = 0; i < runs->count; i++)
        if (runs->items[i].function_costs[function].total.samples)
            return true;
    return false;
}

static bool find_anchors(struct us_comparison *comparison)
{
    const struct us_calltree *tree = &comparison->tree;
    uint32_t *anchors = comparison->anchors = calloc(tree->trie.nodes.count, sizeof *anchors);
    if (!anchors)
        return false;
    anchors[US_TRIE_ROOT] = (uint32_t)tree->functions.count;
    for (uint32_t node = US_TRIE_ROOT + 1; node < tree->trie.nodes.count; node++) {
        uint32_t function = us_calltree_site(tree, node)->function;
        bool in_both = has_function(&comparison->sides[US_BEFORE], function) &&
                       has_function(&comparison->sides[US_AFTER], function);
        anchors[node] = in_both ? function : anchors[tree->trie.nodes.items[node].parent];
    }
    for (size_t i = 0; i < us_comparison_run_count(comparison); i++) {
        struct us_compared *run = &all_runs(comparison)[i];
        if (!(run->anchored_costs = calloc(tree->functions.count + 1, sizeof(struct us_costs))))
            return false;
        for (size_t node = 0; node < tree->trie.nodes.count; node++)
            us_cost_add(&run->anchored_costs[anchors[node]].self, run->node_costs[node].self);
    }
    return true;
}

static void normalize(struct us_comparison *comparison)
{
    double after = us_comparison_node_change(comparison, US_TRIE_ROOT).after;
    for (size_t i = 0; i < us_comparison_run_count(comparison); i++) {
        struct us_compared *run = &all_runs(comparison)[i];
        uint64_t whole = run->node_costs[US_TRIE_ROOT].total.weight;
        run->scale = whole ? after / (double)whole : 1;
    }
}

bool us_comparison_build(struct us_comparison *comparison, const struct us_tally *tallies,
                         size_t before_count, size_t count, struct us_comparison_options options,
                         struct us_error *error)
{
    *comparison = (struct us_comparison){.normalized = options.normalize};
    struct us_compared *runs = calloc(count, sizeof *runs);
    if (!runs)
        return us_fail_memory(error);
    for (size_t i = 0; i < count; i++)
        runs[i] = (struct us_compared){.tally = &tallies[i], .scale = 1};
    comparison->sides[US_BEFORE] = (struct us_runs){runs, before_count};
    comparison->sides[US_AFTER] = (struct us_runs){runs + before_count, count - before_count};
    if (!choose_events(comparison, error))
        return false;
    if (!match_names(comparison) || !build_tree(comparison, options.detailed) ||
        !find_anchors(comparison))
        return us_fail_memory(error);
    if (options.normalize)
        normalize(comparison);
    return true;
}

void us_comparison_free(struct us_comparison *comparison)
{
    struct us_compared *runs = all_runs(comparison);
    for (size_t i = 0; i < us_comparison_run_count(comparison); i++) {
        free(runs[i].leaves);
        free(runs[i].node_costs);
        free(runs[i].function_costs);
        free(runs[i].anchored_costs);
    }
    free(comparison->anchors);
    free(runs);
    us_calltree_free(&comparison->tree);
    us_arena_free(&comparison->labels);
    *comparison = (struct us_comparison){0};
}

/* Student's t for 99%, two-sided. The formula is within 2% of it. */
double us_comparison_spread_factor(const struct us_comparison *comparison)
{
    static const double first[] = {0, 63.66, 9.925, 5.841, 4.604};
    size_t freedom = us_comparison_run_count(comparison) - 2;
    return freedom < US_COUNT_OF(first) ? first[freedom] : 2.576 + 4.92 / ((double)freedom - 1.75);
}

/* Which cost of a run is compared. */
struct subject {
    enum { NODE, FUNCTION, ANCHOR } kind;
    bool total;
    uint32_t index;
};

static struct us_cost cost_of(const struct us_compared *run, struct subject subject)
{
    const struct us_costs *all[] = {run->node_costs, run->function_costs, run->anchored_costs};
    const struct us_costs *costs = &all[subject.kind][subject.index];
    return subject.total ? costs->total : costs->self;
}

struct measure {
    double mean, squares; /* the sum of those of the runs' distances from the mean */
    double samples;
    double step; /* what chance adds to the mean with each sample that it adds */
};

static struct measure measure(const struct us_runs *runs, struct subject subject)
{
    struct measure side = {0};
    double count = (double)runs->count, whole = 0, all_samples = 0;
    for (const struct us_compared *run = runs->items; run < runs->items + runs->count; run++) {
        side.mean += (double)cost_of(run, subject).weight * run->scale / count;
        side.samples += (double)cost_of(run, subject).samples;
        whole += (double)run->node_costs[US_TRIE_ROOT].total.weight * run->scale / count;
        all_samples += (double)run->node_costs[US_TRIE_ROOT].total.samples;
    }
    for (const struct us_compared *run = runs->items; run < runs->items + runs->count; run++) {
        double distance = (double)cost_of(run, subject).weight * run->scale - side.mean;
        side.squares += distance * distance;
    }
    side.step = fmin(side.samples > 0 ? side.mean / side.samples : whole / all_samples,
                     (double)us_event_uncertainty(runs->items->event) * runs->items->scale / count);
    return side;
}

static struct us_change change_of(const struct us_comparison *comparison, struct subject subject)
{
    const struct us_runs *sides = comparison->sides;
    struct measure before = measure(&sides[US_BEFORE], subject),
                   after = measure(&sides[US_AFTER], subject);
    struct us_change change = {.before = round(before.mean), .after = round(after.mean)};
    /* That of the difference, if both counts were Poisson draws of one true cost. */
    double variance = (before.samples + after.samples) * before.step * after.step;
    double noise = US_NOISE_SIGMAS * sqrt(variance);
    size_t freedom = us_comparison_run_count(comparison) - 2;
    if (freedom) {
        variance = (before.squares + after.squares) / (double)freedom *
                   (1 / (double)sides[US_BEFORE].count + 1 / (double)sides[US_AFTER].count);
        noise = fmax(noise, us_comparison_spread_factor(comparison) * sqrt(variance));
    }
    change.significant = fabs(change.after - change.before) > noise;
    return change;
}

struct us_change us_comparison_node_change(const struct us_comparison *comparison, uint32_t node)
{
    return change_of(comparison, (struct subject){NODE, true, node});
}

struct us_change us_comparison_function_change(const struct us_comparison *comparison,
                                               uint32_t function, bool total)
{
    return change_of(comparison, (struct subject){FUNCTION, total, function});
}

struct us_change us_comparison_anchor_change(const struct us_comparison *comparison,
                                             uint32_t anchor)
{
    return change_of(comparison, (struct subject){ANCHOR, false, anchor});
}
