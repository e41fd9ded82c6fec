#include "output/text/timeline.h"

#include "analysis/spikes.h"
#include "output/units.h"

#include <inttypes.h>

enum { USUAL_ROWS = 30, MOST_ROWS = 1000000, BAR_WIDTH = 20, SECOND = 1000000000 };

struct interval {
    uint64_t weight;
    uint64_t hottest_weight;
    uint32_t hottest; /* by self cost */
};

struct timeline {
    const struct us_moments *moments;
    const struct us_terminal *terminal;
    uint64_t start, quantum; /* of the first interval */
    struct interval *intervals;
    size_t count;
    struct us_map numbers; /* by interval and function, into `weights` */
    US_VEC(uint64_t) weights;
};

static uint64_t round_quantum(uint64_t length, size_t rows)
{
    for (uint64_t power = 1000;; power *= 10)
        for (uint64_t digit = 1; digit <= 5; digit += digit == 1 ? 1 : 3)
            if (length / (digit * power) < rows)
                return digit * power;
}

static bool add(struct timeline *timeline, size_t index, uint32_t function, uint64_t weight)
{
    uint32_t *number = us_map_at(&timeline->numbers, index, function);
    if (number && *number == US_NONE && us_vec_push(&timeline->weights, 0))
        *number = (uint32_t)timeline->weights.count - 1;
    if (!number || *number == US_NONE)
        return false;
    struct interval *interval = &timeline->intervals[index];
    uint64_t own = timeline->weights.items[*number] += weight;
    interval->weight += weight;
    if (own > interval->hottest_weight) {
        interval->hottest_weight = own;
        interval->hottest = function;
    }
    return true;
}

/* A wait gives each interval the part that lies in it. */
static bool add_moment(struct timeline *timeline, const struct us_moment *moment)
{
    const struct us_moments *moments = timeline->moments;
    uint32_t function = us_calltree_site(&moments->tree, moments->leaves[moment->row])->function;
    uint64_t at = us_moment_start(moments, moment) - timeline->start, left = moment->weight;
    for (size_t index = (size_t)(at / timeline->quantum); left; index++) {
        uint64_t room = timeline->quantum - at % timeline->quantum;
        uint64_t part = moments->spans && room < left && index + 1 < timeline->count ? room : left;
        if (!add(timeline, index, function, part))
            return false;
        at += part;
        left -= part;
    }
    return true;
}

/* As --time takes it, with as many decimals as `grain` needs. */
static char *format_offset(char text[US_NUMBER_SIZE], const struct us_moments *moments,
                           uint64_t time, uint64_t grain)
{
    uint64_t offset = time > moments->origin ? time - moments->origin : 0, unit = SECOND;
    int decimals = 0;
    for (; grain % unit; unit /= 10)
        decimals++;
    snprintf(text, US_NUMBER_SIZE, "+%" PRIu64 "%s%.*" PRIu64 "s", offset / SECOND,
             decimals ? "." : "", decimals, offset % SECOND / unit);
    return text;
}

static void put_function(const struct timeline *timeline, uint32_t function, size_t used)
{
    const struct us_calltree *tree = &timeline->moments->tree;
    const char *name = function == US_NONE
                           ? "[all]"
                           : us_calltree_text(tree, tree->functions.items[function].name);
    us_put_cell(timeline->terminal, (struct us_cell){name, US_CELL_FUNCTION},
                us_terminal_room(timeline->terminal, used));
}

static void put_intervals(const struct timeline *timeline)
{
    const struct us_terminal *terminal = timeline->terminal;
    bool nanoseconds = us_event_counts_time(timeline->moments->event);
    uint64_t most = 1;
    for (size_t i = 0; i < timeline->count; i++)
        most = timeline->intervals[i].weight > most ? timeline->intervals[i].weight : most;
    us_put_style(terminal, US_STYLE_BOLD);
    us_put_format(terminal->sink, "%10s %8s  %*s  %s", "From", nanoseconds ? "Time" : "Count",
                  BAR_WIDTH, "", "Hottest function");
    us_put_style(terminal, US_STYLE_PLAIN);
    us_put_char(terminal->sink, '\n');
    for (size_t i = 0; i < timeline->count; i++) {
        const struct interval *interval = &timeline->intervals[i];
        char offset[US_NUMBER_SIZE], cost[US_NUMBER_SIZE];
        us_put_format(terminal->sink, "%10s %8s",
                      format_offset(offset, timeline->moments,
                                    timeline->start + i * timeline->quantum, timeline->quantum),
                      us_format_cost(cost, (double)interval->weight, nanoseconds));
        if (interval->weight) {
            double length = BAR_WIDTH * (double)interval->weight / (double)most;
            us_put(terminal->sink, "  ");
            for (int cell = 0; cell < BAR_WIDTH; cell++)
                us_put(terminal->sink, cell + 0.5 > length ? " " : terminal->unicode ? "█" : "#");
            us_put_format(terminal->sink, "  %3.0f%% ",
                          us_percent((double)interval->hottest_weight, (double)interval->weight));
            put_function(timeline, interval->hottest, 28 + BAR_WIDTH);
        }
        us_put_char(terminal->sink, '\n');
    }
}

static void put_spikes(const struct timeline *timeline, const struct us_spike *spikes, size_t count)
{
    const uint64_t grain = 1000000;
    const struct us_terminal *terminal = timeline->terminal;
    bool nanoseconds = us_event_counts_time(timeline->moments->event);
    if (!count) {
        us_put(terminal->sink, "\nNo spikes.\n");
        return;
    }
    us_put_char(terminal->sink, '\n');
    us_put_style(terminal, US_STYLE_BOLD);
    us_put_format(terminal->sink, "%-21s %8s %8s  %s", "Spike (for --time)", "Total", "Usually",
                  "Function");
    us_put_style(terminal, US_STYLE_PLAIN);
    us_put_char(terminal->sink, '\n');
    for (const struct us_spike *spike = spikes; spike < spikes + count; spike++) {
        char start[US_NUMBER_SIZE], end[US_NUMBER_SIZE], range[2 * US_NUMBER_SIZE];
        char cost[US_NUMBER_SIZE], usual[US_NUMBER_SIZE];
        snprintf(range, sizeof range, "%s,%s",
                 format_offset(start, timeline->moments, spike->start, grain),
                 format_offset(end, timeline->moments, spike->end + grain - 1, grain));
        us_put_format(terminal->sink, "%-21s %8s %8s  ", range,
                      us_format_cost(cost, (double)spike->weight, nanoseconds),
                      us_format_cost(usual, (double)(uint64_t)spike->usual, nanoseconds));
        put_function(timeline, spike->function, 41);
        us_put_char(terminal->sink, '\n');
    }
}

bool us_put_timeline(const struct us_moments *moments, uint64_t quantum,
                     const struct us_terminal *terminal, struct us_error *error)
{
    const struct us_tally *tally = moments->tally;
    uint64_t start, end;
    us_moments_extent(moments, &start, &end);
    if (!end)
        return us_fail(error, US_ERROR_FORMAT, "the samples of %s in %s have no times",
                       moments->event->name, tally->recording->name);
    struct timeline timeline = {.moments = moments, .terminal = terminal, .quantum = quantum};
    if (!quantum)
        timeline.quantum =
            round_quantum(end - start, terminal->row_limit ? terminal->row_limit : USUAL_ROWS);
    timeline.start =
        start - (start > moments->origin ? start - moments->origin : 0) % timeline.quantum;
    if ((end - timeline.start) / timeline.quantum >= MOST_ROWS)
        return us_fail(error, US_ERROR_LIMIT, "--time-quantum gives more rows than the limit of %d",
                       MOST_ROWS);
    timeline.count = (size_t)((end - timeline.start) / timeline.quantum) + 1;
    timeline.intervals = calloc(timeline.count, sizeof *timeline.intervals);
    struct us_spike spikes[US_MOST_SPIKES];
    size_t spike_count;
    bool added = timeline.intervals && us_find_spikes(moments, spikes, &spike_count);
    uint64_t untimed = 0;
    for (size_t i = 0; added && i < tally->timeline.count; i++) {
        const struct us_moment *moment = &tally->timeline.items[i];
        if (moments->leaves[moment->row] != US_NONE && moment->time)
            added = add_moment(&timeline, moment);
        else if (moments->leaves[moment->row] != US_NONE)
            untimed += moment->weight;
    }
    if (added) {
        char cost[US_NUMBER_SIZE];
        put_intervals(&timeline);
        if (untimed)
            us_put_format(
                terminal->sink, "%10s %8s\n", "no time",
                us_format_cost(cost, (double)untimed, us_event_counts_time(moments->event)));
        put_spikes(&timeline, spikes, spike_count);
    }
    free(timeline.intervals);
    us_map_free(&timeline.numbers);
    us_vec_free(&timeline.weights);
    return added || us_fail_memory(error);
}
