#include "analysis/gate.h"

#include "profile/losses.h"
#include "source/event_kind.h"

#include <math.h>

/* Of a run's cost: what may be lost before the rest stops telling how it divides. */
#define TOLERATED_LOSS_PERCENT 1.0

struct growth {
    uint32_t function; /* US_NONE for the whole */
    double percent, limit;
};

static double lost_percent(const struct us_compared *run)
{
    return 100 * (double)us_tally_lost_weight(run->tally, run->event->index) /
           fmax((double)run->node_costs[US_TRIE_ROOT].total.weight, 1);
}

/* A timer's lost samples have a known weight, so its whole can be judged all the same. */
static bool is_flawed(const struct us_compared *run, struct us_gate_limits limits, char *reason)
{
    const struct us_recording *recording = run->tally->recording;
    if (!recording->complete) {
        snprintf(reason, US_REASON_SIZE, "cannot judge: %.300s is cut short. Record it again",
                 recording->name);
        return true;
    }
    bool whole_is_known = us_event_is_timer(run->event) && !us_event_measures_spans(run->event);
    if (lost_percent(run) <= TOLERATED_LOSS_PERCENT || (whole_is_known && isinf(limits.any)))
        return false;
    snprintf(
        reason, US_REASON_SIZE,
        "cannot judge: %.1f%% of %.300s is lost samples, which could be any function's. Record "
        "it again with a lower -F or a larger -m%s",
        lost_percent(run), recording->name,
        whole_is_known ? ", or judge the whole alone with --fail-total-above" : "");
    return true;
}

static void consider(struct growth *worst, struct growth growth)
{
    if (growth.percent > growth.limit && growth.percent >= worst->percent)
        *worst = growth;
}

/* The part of the new functions' cost under an anchor that is no growth, because the anchor and the
 * functions that are gone from under it had that cost before. */
static double moved_share(const struct us_comparison *comparison, uint32_t anchor)
{
    struct us_change all = us_comparison_anchor_change(comparison, anchor), own = {0};
    if (anchor < comparison->tree.functions.count)
        own = us_comparison_function_change(comparison, anchor, false);
    double arrived = all.after - own.after, left = all.before - own.after;
    if (arrived <= 0 || left <= 0)
        return 0;
    return !all.significant && 2 * left >= arrived ? 1 : fmin(left / arrived, 1);
}

/* By function: the self cost that a new one only took over, by a renaming or by no longer being
 * inlined. Null when memory runs out. */
static double *find_moved_costs(const struct us_comparison *comparison)
{
    const struct us_calltree *tree = &comparison->tree;
    const struct us_runs *after = &comparison->sides[US_AFTER];
    double *moved = calloc(tree->functions.count + 1, sizeof *moved);
    for (uint32_t node = US_TRIE_ROOT + 1; moved && node < tree->trie.nodes.count; node++) {
        uint32_t function = us_calltree_site(tree, node)->function;
        double cost = 0;
        for (size_t i = 0; function != comparison->anchors[node] && i < after->count; i++)
            cost += (double)after->items[i].node_costs[node].self.weight / (double)after->count;
        if (cost > 0)
            moved[function] += cost * moved_share(comparison, comparison->anchors[node]);
    }
    return moved;
}

/* Its self cost, without what merely changed its name. */
static struct us_change real_change(const struct us_comparison *comparison, const double *moved,
                                    uint32_t function)
{
    struct us_change own = us_comparison_function_change(comparison, function, false);
    struct us_change all = us_comparison_anchor_change(comparison, function);
    if (all.before > own.before && all.after - all.before < own.after - own.before)
        return all;
    own.after -= round(moved[function]);
    return own;
}

/* The largest growth past its limit among those that are, or are not, significant. */
static struct growth worst_growth(const struct us_comparison *comparison, const double *moved,
                                  struct us_gate_limits limits, bool significant)
{
    const struct us_calltree *tree = &comparison->tree;
    struct growth worst = {0};
    struct us_change change = us_comparison_node_change(comparison, US_TRIE_ROOT);
    double whole = fmax(change.before, 1);
    if (change.significant == significant)
        consider(&worst, (struct growth){US_NONE, 100 * (change.after - change.before) / whole,
                                         fmin(limits.any, limits.whole)});
    for (uint32_t function = 0; !isinf(limits.any) && function < tree->functions.count;
         function++) {
        change = real_change(comparison, moved, function);
        if (change.significant == significant &&
            strcmp(us_calltree_text(tree, tree->functions.items[function].name), US_LOST_LABEL) !=
                0)
            consider(&worst, (struct growth){function, 100 * (change.after - change.before) / whole,
                                             limits.any});
    }
    return worst;
}

static void describe(const struct us_calltree *tree, struct growth growth, const char *remark,
                     char *reason)
{
    bool whole = growth.function == US_NONE;
    snprintf(reason, US_REASON_SIZE, "%.300s grew by %.1f%%%s, which is above %g%%%s",
             whole ? "the whole"
                   : us_calltree_text(tree, tree->functions.items[growth.function].name),
             growth.percent, whole ? "" : " of the whole", growth.limit, remark);
}

enum us_verdict us_gate_judge(const struct us_comparison *comparison, struct us_gate_limits limits,
                              char reason[US_REASON_SIZE])
{
    if (isinf(limits.any) && isinf(limits.whole))
        return US_PASSED;
    for (size_t side = 0; side < US_SIDE_COUNT; side++)
        for (size_t i = 0; i < comparison->sides[side].count; i++)
            if (is_flawed(&comparison->sides[side].items[i], limits, reason))
                return US_CANNOT_JUDGE;
    double *moved = find_moved_costs(comparison);
    if (!moved) {
        snprintf(reason, US_REASON_SIZE, "cannot judge: out of memory");
        return US_CANNOT_JUDGE;
    }
    struct growth worst = worst_growth(comparison, moved, limits, true);
    struct growth doubtful = worst_growth(comparison, moved, limits, false);
    free(moved);
    if (worst.percent > 0) {
        describe(&comparison->tree, worst, "", reason);
        return US_GREW;
    }
    if (doubtful.percent <= 0)
        return US_PASSED;
    describe(&comparison->tree, doubtful, " but within noise; more or longer runs would tell",
             reason);
    return US_PASSED_IN_DOUBT;
}
