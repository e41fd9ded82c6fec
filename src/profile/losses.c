#include "profile/losses.h"

/* On a timeline, lost samples get this many moments more than there are real ones, at most. */
enum { SPARE_MOMENTS = 1 << 16 };

/* What the tally has of one event. */
struct holding {
    uint64_t weight;
    struct us_thread_label owner; /* as much as all its threads have in common */
};

struct adder {
    const struct us_tally *tally;
    struct us_tally losses;
    struct holding *holdings;
    struct us_map threads_by_id;
    double moments_per_sample;
};

#define LOST_ADDRESS (UINT64_MAX - 1) /* where no code lies */

static const struct us_node lost_node = {.parent = US_NONE};
static const struct us_thread_label nobody = {
    .pid = US_NO_TASK, .tid = US_NO_TASK, .comm = "[unknown]"};

static bool take_stock(struct adder *adder)
{
    const struct us_tally *tally = adder->tally;
    for (size_t i = 0; i < tally->rows.count; i++) {
        const struct us_row *row = &tally->rows.items[i];
        const struct us_thread_label *thread = &tally->threads.items[row->thread];
        struct holding *holding = &adder->holdings[row->event];
        struct us_thread_label *owner = &holding->owner;
        holding->weight += row->weight;
        if (!owner->comm)
            *owner = (struct us_thread_label){
                .pid = thread->pid, .tid = thread->tid, .comm = thread->comm};
        owner->pid = owner->pid == thread->pid ? owner->pid : nobody.pid;
        owner->tid = owner->tid == thread->tid ? owner->tid : nobody.tid;
        owner->comm = owner->comm == thread->comm ? owner->comm : nobody.comm;
    }
    for (size_t i = 0; i < tally->threads.count; i++) {
        const struct us_thread_label *thread = &tally->threads.items[i];
        uint32_t *number = us_map_at(&adder->threads_by_id, thread->pid, thread->tid);
        if (!number)
            return false;
        *number = (uint32_t)i;
    }
    return true;
}

/* The part of a loss that passes the filters, and whose it is. When its task is unknown, the part
 * is that of the event's samples. */
static double share_of(const struct adder *adder, const struct us_loss *loss,
                       struct us_thread_label *thread)
{
    const struct holding *holding = &adder->holdings[loss->event];
    const struct us_filter_options *filter = &us_pipeline_options(adder->tally->pipeline)->filter;
    *thread = holding->owner.comm ? holding->owner : nobody;
    if (!loss->beside)
        return !filter->pids && !filter->tids && !filter->comms && !filter->events;
    if (loss->tid == US_NO_TASK)
        return holding->weight < loss->beside ? (double)holding->weight / (double)loss->beside : 1;
    uint32_t number = us_map_get(&adder->threads_by_id, loss->pid, loss->tid);
    if (number == US_NONE || !holding->weight)
        return 0;
    *thread = adder->tally->threads.items[number];
    return 1;
}

static uint64_t scaled(uint64_t number, double share)
{
    return share < 1 ? (uint64_t)((double)number * share + 0.5) : number;
}

static bool add_moments(struct adder *adder, const struct us_loss *loss, const struct us_row *row)
{
    uint64_t count = scaled(row->samples, adder->moments_per_sample), weight = row->weight;
    for (count += !count; count; count--) {
        uint64_t part = weight / count;
        uint64_t left =
            scaled(loss->end - loss->start, (double)(weight - part) / (double)row->weight);
        weight -= part;
        if (!us_vec_push(&adder->losses.timeline,
                         (struct us_moment){loss->end - left, part, row->thread}))
            return false;
    }
    return true;
}

/* Each loss has a row and a thread of its own, until they are merged. */
static bool add_loss(struct adder *adder, const struct us_loss *loss)
{
    struct us_thread_label thread;
    double share = share_of(adder, loss, &thread);
    struct us_row row = {.thread = (uint32_t)adder->losses.threads.count,
                         .event = loss->event,
                         .end = US_END_NO_STACK,
                         .samples = scaled(loss->samples, share),
                         .weight = scaled(loss->weight, share)};
    row.samples += !row.samples;
    return !row.weight ||
           (us_vec_push(&adder->losses.threads, thread) && us_vec_push(&adder->losses.rows, row) &&
            (!adder->tally->options.timeline || add_moments(adder, loss, &row)));
}

static int by_time(const void *left_pointer, const void *right_pointer)
{
    const struct us_moment *left = left_pointer, *right = right_pointer;
    if (left->time != right->time)
        return left->time < right->time ? -1 : 1;
    if (left->row != right->row)
        return left->row < right->row ? -1 : 1;
    return (left->weight > right->weight) - (left->weight < right->weight);
}

bool us_tally_add_losses(struct us_tally *tally)
{
    const struct us_recording *recording = tally->recording;
    if (!recording->losses.count)
        return true;
    double samples = 1;
    for (size_t i = 0; i < recording->losses.count; i++)
        samples += (double)recording->losses.items[i].samples;
    struct us_line line = {.function = US_LOST_LABEL, .mangled = US_LOST_LABEL};
    struct us_location lost_location = {
        .code = {.address = LOST_ADDRESS}, .lines = &line, .line_count = 1};
    struct adder adder = {
        .tally = tally,
        .losses = {.nodes = {&lost_node, 1}, .locations = &lost_location, .location_count = 1},
        .holdings = calloc(recording->events.count, sizeof *adder.holdings),
        .moments_per_sample = ((double)tally->timeline.count + SPARE_MOMENTS) / samples};
    struct us_tally *losses = &adder.losses;
    bool added = adder.holdings && take_stock(&adder);
    for (size_t i = 0; added && i < recording->losses.count; i++)
        added = add_loss(&adder, &recording->losses.items[i]);
    if (added && losses->timeline.count) {
        qsort(losses->timeline.items, losses->timeline.count, sizeof(struct us_moment), by_time);
        losses->last_time = losses->timeline.items[losses->timeline.count - 1].time;
    }
    added = added && us_tally_merge(tally, losses, NULL);
    us_tally_free(losses);
    us_map_free(&adder.threads_by_id);
    free(adder.holdings);
    return added;
}

uint64_t us_tally_lost_weight(const struct us_tally *tally, uint32_t event)
{
    uint64_t weight = 0;
    for (size_t i = 0; i < tally->rows.count; i++) {
        const struct us_row *row = &tally->rows.items[i];
        const struct us_location *leaf =
            row->node == US_NONE ? NULL : &tally->locations[tally->nodes.items[row->node].location];
        if (row->event == event && leaf && !leaf->binary && leaf->code.address == LOST_ADDRESS)
            weight += row->weight;
    }
    return weight;
}
