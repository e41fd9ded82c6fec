/* A function's spike is the stretch in which its cost most exceeds a multiple of its mean rate. One
 * pass finds it, as it would the largest sum of neighbouring numbers, so no choice of intervals can
 * split or dilute it. */
#include "analysis/spikes.h"

#include <math.h>

enum { RATE_MULTIPLE = 4, FEWEST_SAMPLES = 10 };
/* The log of how much likelier the samples are with a spike than without. Many functions and
 * stretches are tried, so it is high. */
#define LEAST_EVIDENCE 20
/* A callee that explains this much of its caller's spike names it better. */
#define EXPLAINED 0.8

struct stretch {
    uint64_t start, end, weight;
    double score;
};

struct track {
    struct stretch current, best;
    uint64_t total;
    double threshold; /* weight in a nanosecond */
    size_t last_moment_plus_one;
    uint32_t depth; /* of its outermost call, at the peak */
    double excess;  /* of a spike that counts; else zero */
};

struct finder {
    const struct us_moments *moments;
    struct track *tracks; /* by function, then one for everything */
    size_t whole;
    uint64_t start, end;
};

static void extend(struct track *track, uint64_t start, uint64_t end, uint64_t weight,
                   uint32_t depth)
{
    struct stretch *current = &track->current;
    current->score -= end > current->end ? (double)(end - current->end) * track->threshold : 0;
    if (current->score <= 0 || !current->weight)
        *current =
            (struct stretch){.start = start, .score = -(double)(end - start) * track->threshold};
    current->end = end > current->end ? end : current->end;
    current->weight += weight;
    current->score += (double)weight;
    if (current->score > track->best.score) {
        track->best = *current;
        track->depth = depth;
    }
}

static void follow(struct finder *finder, const uint32_t *depths)
{
    const struct us_moments *moments = finder->moments;
    const struct us_calltree *tree = &moments->tree;
    for (size_t i = 0; i < moments->tally->timeline.count; i++) {
        const struct us_moment *moment = &moments->tally->timeline.items[i];
        uint32_t node = moments->leaves[moment->row];
        if (node == US_NONE || !moment->time)
            continue;
        uint64_t start = us_moment_start(moments, moment);
        extend(&finder->tracks[finder->whole], start, moment->time, moment->weight, 0);
        for (; node != US_TRIE_ROOT; node = tree->trie.nodes.items[node].parent) {
            struct track *track = &finder->tracks[us_calltree_site(tree, node)->function];
            if (track->last_moment_plus_one != i + 1)
                extend(track, start, moment->time, moment->weight, depths[node]);
            track->last_moment_plus_one = i + 1;
        }
    }
}

static double usual_cost(const struct finder *finder, const struct track *track)
{
    double inside = (double)(track->best.end - track->best.start);
    double outside = (double)(finder->end - finder->start) - inside;
    return outside > 0 ? (double)(track->total - track->best.weight) * inside / outside : 0;
}

static void judge(const struct finder *finder, struct track *track)
{
    const struct us_tally *tally = finder->moments->tally;
    double period = fmax((double)tally->weight / (double)tally->samples, 1);
    double usual = usual_cost(finder, track), seen = (double)track->best.weight / period;
    double expected = fmax(usual / period, 0.5);
    if (seen >= FEWEST_SAMPLES && seen > expected && track->best.end > track->best.start &&
        seen * log(seen / expected) - (seen - expected) >= LEAST_EVIDENCE)
        track->excess = (double)track->best.weight - usual;
}

/* True if most of `inner` lies within `outer`. */
static bool is_within(const struct stretch *inner, const struct stretch *outer)
{
    uint64_t start = inner->start > outer->start ? inner->start : outer->start;
    uint64_t end = inner->end < outer->end ? inner->end : outer->end;
    return end > start && end - start > (inner->end - inner->start) / 2;
}

/* Takes the largest spike that is left, and those that are part of it. */
static bool take_largest(struct finder *finder, struct us_spike *spike)
{
    struct track *tracks = finder->tracks, *largest = tracks;
    for (size_t i = 1; i <= finder->whole; i++)
        largest = tracks[i].excess > largest->excess ? &tracks[i] : largest;
    double excess = largest->excess;
    const struct track *named = largest;
    for (size_t i = 0; excess > 0 && i <= finder->whole; i++) {
        if (!is_within(&tracks[i].best, &largest->best) &&
            !is_within(&largest->best, &tracks[i].best))
            continue;
        if (tracks[i].excess >= EXPLAINED * excess && tracks[i].depth > named->depth)
            named = &tracks[i];
        tracks[i].excess = 0;
    }
    size_t function = (size_t)(named - tracks);
    *spike = (struct us_spike){named->best.start, named->best.end,
                               function == finder->whole ? US_NONE : (uint32_t)function,
                               named->best.weight, usual_cost(finder, named)};
    largest->excess = 0;
    return excess > 0;
}

static bool prepare(struct finder *finder)
{
    const struct us_moments *moments = finder->moments;
    struct us_costs *costs = us_calltree_costs(&moments->tree, moments->tally, moments->leaves);
    struct us_costs *sums = costs ? us_calltree_function_costs(&moments->tree, costs) : NULL;
    bool summed = sums;
    for (size_t i = 0; summed && i <= finder->whole; i++) {
        struct track *track = &finder->tracks[i];
        track->total = i < finder->whole ? sums[i].total.weight : moments->tally->weight;
        track->threshold =
            RATE_MULTIPLE * (double)track->total / (double)(finder->end - finder->start);
    }
    free(sums);
    free(costs);
    return summed;
}

bool us_find_spikes(const struct us_moments *moments, struct us_spike spikes[US_MOST_SPIKES],
                    size_t *count)
{
    const struct us_trie *trie = &moments->tree.trie;
    struct finder finder = {.moments = moments, .whole = moments->tree.functions.count};
    us_moments_extent(moments, &finder.start, &finder.end);
    *count = 0;
    if (finder.end <= finder.start)
        return true;
    finder.tracks = calloc(finder.whole + 1, sizeof *finder.tracks);
    uint32_t *depths = calloc(trie->nodes.count, sizeof *depths);
    bool found = finder.tracks && depths && prepare(&finder);
    if (found) {
        for (size_t node = US_TRIE_ROOT + 1; node < trie->nodes.count; node++)
            depths[node] = depths[trie->nodes.items[node].parent] + 1;
        follow(&finder, depths);
        for (size_t i = 0; i <= finder.whole; i++)
            judge(&finder, &finder.tracks[i]);
        while (*count < US_MOST_SPIKES && take_largest(&finder, &spikes[*count]))
            ++*count;
    }
    free(depths);
    free(finder.tracks);
    return found;
}
