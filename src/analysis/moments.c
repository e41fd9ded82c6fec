#include "analysis/moments.h"

#include "source/event_kind.h"

bool us_moments_init(struct us_moments *moments, const struct us_tally *tally,
                     struct us_calltree_options options)
{
    uint64_t start = tally->recording->first_time;
    *moments = (struct us_moments){
        .tally = tally,
        .event = us_shown_event(tally),
        .origin = start && start < tally->first_time ? start : tally->first_time};
    moments->spans = moments->event && us_event_measures_spans(moments->event);
    return us_calltree_init(&moments->tree, options) &&
           (moments->leaves = us_calltree_add(&moments->tree, tally, tally->event));
}

void us_moments_free(struct us_moments *moments)
{
    us_calltree_free(&moments->tree);
    free(moments->leaves);
}

void us_moments_extent(const struct us_moments *moments, uint64_t *start, uint64_t *end)
{
    *start = *end = 0;
    for (size_t i = 0; i < moments->tally->timeline.count; i++) {
        const struct us_moment *moment = &moments->tally->timeline.items[i];
        if (!moment->time || moments->leaves[moment->row] == US_NONE)
            continue;
        if (!*end || us_moment_start(moments, moment) < *start)
            *start = us_moment_start(moments, moment);
        *end = moment->time > *end ? moment->time : *end;
    }
}

bool us_lanes_find(struct us_lanes *lanes, const struct us_tally *tally)
{
    *lanes = (struct us_lanes){.of_thread = malloc((tally->threads.count + 1) * sizeof(uint32_t))};
    if (!lanes->of_thread)
        return false;
    memset(lanes->of_thread, 0xff, tally->threads.count * sizeof(uint32_t));
    for (size_t i = 0; i < tally->rows.count; i++) {
        const struct us_row *row = &tally->rows.items[i];
        const struct us_thread_label *thread = &tally->threads.items[row->thread];
        if (row->event != tally->event || lanes->of_thread[row->thread] != US_NONE)
            continue;
        uint32_t *lane = us_map_at(&lanes->by_ids, thread->pid, thread->tid);
        if (lane && *lane == US_NONE && us_vec_push(&lanes->threads, *thread))
            *lane = (uint32_t)lanes->threads.count - 1;
        if (!lane || *lane == US_NONE)
            return false;
        lanes->threads.items[*lane] = *thread;
        lanes->of_thread[row->thread] = *lane;
    }
    return true;
}

const char *us_lanes_process_name(const struct us_lanes *lanes, size_t lane)
{
    uint32_t pid = lanes->threads.items[lane].pid;
    uint32_t main_thread = us_map_get(&lanes->by_ids, pid, pid);
    return lanes->threads.items[main_thread == US_NONE ? lane : main_thread].comm;
}

void us_lanes_free(struct us_lanes *lanes)
{
    us_vec_free(&lanes->threads);
    us_map_free(&lanes->by_ids);
    free(lanes->of_thread);
}
