#include "analysis/comparison.h"

#include <linux/perf_event.h>
#include <math.h>

/* Recorders spell one event in several ways. Only the kernel's generic numbers mean the same on
 * every machine. */
static bool same_event(const struct us_event *left, const struct us_event *right)
{
    bool generic = left->attr.type == PERF_TYPE_HARDWARE || left->attr.type == PERF_TYPE_SOFTWARE;
    return generic && left->attr.type == right->attr.type &&
           left->attr.config == right->attr.config;
}

static bool *sampled_events(const struct us_tally *tally)
{
    bool *sampled = calloc(tally->recording->events.count + 1, sizeof *sampled);
    for (size_t i = 0; sampled && i < tally->rows.count; i++)
        sampled[tally->rows.items[i].event] = true;
    return sampled;
}

static const struct us_event *counterpart(const struct us_event *event,
                                          const struct us_recording *recording, const bool *sampled)
{
    const struct us_event *found = NULL;
    for (size_t i = 0; i < recording->events.count; i++) {
        const struct us_event *other = recording->events.items[i];
        if (sampled[i] && strcmp(event->name, other->name) == 0)
            return other;
        if (sampled[i] && !found && same_event(event, other))
            found = other;
    }
    return found;
}

static bool choose_events(struct us_compared *before, struct us_compared *after,
                          struct us_error *error)
{
    const struct us_recording *first = before->tally->recording, *second = after->tally->recording;
    if (before->tally->event == US_NONE || after->tally->event == US_NONE)
        return us_fail(error, US_ERROR_FORMAT, "%s has no samples to compare",
                       before->tally->event == US_NONE ? first->name : second->name);
    bool *in_first = sampled_events(before->tally), *in_second = sampled_events(after->tally);
    bool allocated = in_first && in_second;
    for (size_t i = 0; allocated && !after->event && i < first->events.count; i++)
        if (in_first[i]) {
            before->event = first->events.items[i];
            after->event = counterpart(before->event, second, in_second);
        }
    free(in_first);
    free(in_second);
    if (!allocated)
        return us_fail_memory(error);
    return after->event || us_fail(error, US_ERROR_FORMAT,
                                   "%s samples %s and %s samples %s: they cannot be compared",
                                   first->name, us_shown_event(before->tally)->name, second->name,
                                   us_shown_event(after->tally)->name);
}

static bool build_tree(struct us_comparison *comparison, bool detailed)
{
    struct us_calltree *tree = &comparison->tree;
    /* No thread roots: a renamed program renames its threads. */
    struct us_calltree_options options = {
        .across_builds = true, .marks = detailed, .lines = detailed};
    const struct us_tally *tallies[] = {comparison->sides[US_BEFORE].tally,
                                        comparison->sides[US_AFTER].tally};
    if (!us_calltree_init(tree, options) || !us_tallies_label_alike(tallies, US_SIDE_COUNT))
        return false;
    /* The newer side goes first, so that a function shows the binary that it is in now. */
    for (size_t i = US_SIDE_COUNT; i-- > 0;) {
        struct us_compared *side = &comparison->sides[i];
        side->leaves = us_calltree_add(tree, side->tally, side->event->index);
        if (!side->leaves)
            return false;
    }
    for (size_t i = 0; i < US_SIDE_COUNT; i++) {
        struct us_compared *side = &comparison->sides[i];
        side->node_costs = us_calltree_costs(tree, side->tally, side->leaves);
        if (!side->node_costs)
            return false;
        side->function_costs = us_calltree_function_costs(tree, side->node_costs);
        if (!side->function_costs)
            return false;
    }
    return true;
}

bool us_comparison_build(struct us_comparison *comparison, const struct us_tally *before,
                         const struct us_tally *after, struct us_comparison_options options,
                         struct us_error *error)
{
    *comparison = (struct us_comparison){.sides = {{.tally = before}, {.tally = after}},
                                         .normalized = options.normalize,
                                         .scale = 1};
    if (!choose_events(&comparison->sides[US_BEFORE], &comparison->sides[US_AFTER], error))
        return false;
    if (!build_tree(comparison, options.detailed))
        return us_fail_memory(error);
    struct us_change whole = us_comparison_node_change(comparison, US_TRIE_ROOT);
    if (options.normalize && whole.before > 0)
        comparison->scale = whole.after / whole.before;
    return true;
}

void us_comparison_free(struct us_comparison *comparison)
{
    for (size_t i = 0; i < US_SIDE_COUNT; i++) {
        free(comparison->sides[i].leaves);
        free(comparison->sides[i].node_costs);
        free(comparison->sides[i].function_costs);
    }
    us_calltree_free(&comparison->tree);
    *comparison = (struct us_comparison){0};
}

/* What one sample of a cost stands for; without any, one of the whole recording. */
static double period(const struct us_compared *side, struct us_cost cost)
{
    if (!cost.samples)
        cost = side->node_costs[US_TRIE_ROOT].total;
    return (double)cost.weight / (double)cost.samples;
}

static struct us_change change_of(const struct us_comparison *comparison, struct us_cost before,
                                  struct us_cost after)
{
    struct us_change change = {.before = round((double)before.weight * comparison->scale),
                               .after = (double)after.weight};
    /* That of the difference, if both counts were Poisson draws of one true cost. */
    double variance = (double)(before.samples + after.samples) * comparison->scale *
                      period(&comparison->sides[US_BEFORE], before) *
                      period(&comparison->sides[US_AFTER], after);
    change.significant = fabs(change.after - change.before) > US_NOISE_SIGMAS * sqrt(variance);
    return change;
}

struct us_change us_comparison_node_change(const struct us_comparison *comparison, uint32_t node)
{
    return change_of(comparison, comparison->sides[US_BEFORE].node_costs[node].total,
                     comparison->sides[US_AFTER].node_costs[node].total);
}

struct us_change us_comparison_function_change(const struct us_comparison *comparison,
                                               uint32_t function, bool total)
{
    const struct us_costs *before = &comparison->sides[US_BEFORE].function_costs[function];
    const struct us_costs *after = &comparison->sides[US_AFTER].function_costs[function];
    return total ? change_of(comparison, before->total, after->total)
                 : change_of(comparison, before->self, after->self);
}

static double significant_growth(struct us_change change, double whole)
{
    return change.significant ? 100 * (change.after - change.before) / fmax(whole, 1) : 0;
}

struct us_regression us_comparison_worst(const struct us_comparison *comparison)
{
    struct us_change whole = us_comparison_node_change(comparison, US_TRIE_ROOT);
    struct us_regression worst = {US_NONE, fmax(0, significant_growth(whole, whole.before))};
    for (uint32_t function = 0; function < comparison->tree.functions.count; function++) {
        double percent = significant_growth(
            us_comparison_function_change(comparison, function, false), whole.before);
        if (percent > 0 && percent >= worst.percent)
            worst = (struct us_regression){function, percent};
    }
    return worst;
}
