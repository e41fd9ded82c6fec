#include "record/finisher.h"

#include "record/held_sample.h"

static enum us_next take_stash(struct us_finisher *finisher, struct us_record *record,
                               struct us_error *error)
{
    struct us_wire_stash *stash = &finisher->collector->stashes[record->tid % US_WIRE_STASHES];
    if (__atomic_load_n(&stash->owner, __ATOMIC_ACQUIRE) != record->tid)
        return US_NEXT_DONE;
    enum us_next found = us_stacks_take_stash(&finisher->stacks, stash, record, error);
    __atomic_store_n(&stash->owner, 0, __ATOMIC_RELEASE);
    return found;
}

static enum us_next claim_stack(void *context, bool is_waiting, struct us_record *record,
                                struct us_error *error)
{
    struct us_finisher *finisher = context;
    if (finisher->collector->stashes)
        return take_stash(finisher, record, error);
    if (is_waiting && !us_sample_last_wait(&finisher->search, record)) {
        us_fail_memory(error);
        return US_NEXT_FAILED;
    }
    us_let_go(&finisher->last_wait);
    finisher->last_wait = *record;
    return record->chunk ? US_NEXT_ITEM : US_NEXT_DONE;
}

static const struct us_event *event_for(const struct us_recording *recording,
                                        const struct us_plan *plan, enum us_event_role role)
{
    for (size_t i = 0; i < plan->events.count; i++)
        if (plan->events.items[i].role == role)
            return recording->events.items[us_plan_shown_as(plan, i)];
    return NULL;
}

static const struct us_event *event_of_short_tasks(const struct us_recording *recording,
                                                   const struct us_plan *plan)
{
    for (size_t i = 0; (plan->keeps_time || plan->wait_period) && i < plan->events.count; i++)
        if (plan->events.items[i].counts_short_tasks)
            return recording->events.items[i];
    return NULL;
}

bool us_finisher_init(struct us_finisher *finisher, const struct us_recording *recording,
                      const struct us_plan *plan, const struct us_target *target,
                      const struct us_counters *counters, const struct us_collector *collector)
{
    struct us_separation *separation = target->system_wide ? NULL : &finisher->separation;
    struct us_wait_options options = {
        .event = event_for(recording, plan, US_ROLE_SWITCHES),
        .waker_event = event_for(recording, plan, US_ROLE_WAKERS),
        .wall = plan->wall,
        .system_wide = target->system_wide,
        .paused = plan->starts_paused,
        .arrivals_are_late = collector->journals != NULL,
        .period = plan->wait_period,
        .waiter_offset = plan->waiter_offset,
        .separation = separation,
        .debtor = {collector->loaded ? claim_stack : NULL, finisher},
    };
    *finisher = (struct us_finisher){
        .collector = collector,
        .stacks = {collector->format, us_arch_by_name(recording->arch, US_HOST_BIG_ENDIAN),
                   .wait_event = options.event, .waker_event = options.waker_event},
        .short_tasks = {event_of_short_tasks(recording, plan), plan, counters, separation,
                        .paused = plan->starts_paused},
        .waits = options.event ? us_waits_create(&options) : NULL,
    };
    if (options.event)
        finisher->search = (struct us_sleeper_search){
            target, collector, finisher->stacks.kernel, options.event,
            .with_stacks = options.event->attr.sample_type & PERF_SAMPLE_STACK_USER};
    return !options.event || finisher->waits;
}

void us_finisher_free(struct us_finisher *finisher)
{
    us_waits_destroy(finisher->waits);
    us_separation_close(&finisher->separation);
    us_short_tasks_free(&finisher->short_tasks);
    us_let_go(&finisher->last_wait);
    us_sleeping_runtime_free(&finisher->search.runtime);
    us_stacks_free(&finisher->stacks);
}

bool us_finisher_adopt_threads(struct us_finisher *finisher, uint64_t start)
{
    finisher->search.start = start;
    return !finisher->waits || us_adopt_sleepers(&finisher->search, finisher->waits);
}

static bool only_tells_time(const struct us_record *record)
{
    return record->type == PERF_RECORD_SWITCH ||
           (record->type >= US_RECORD_LOST_SWITCHES && record->type <= US_RECORD_RESUME);
}

enum us_next us_finisher_next(struct us_finisher *finisher, struct us_order *order,
                              struct us_record *record, struct us_error *error)
{
    while (!finisher->waits || !us_waits_next(finisher->waits, record)) {
        enum us_next found = us_order_pop(order, record, error);
        if (found != US_NEXT_ITEM)
            return found;
        struct us_assembled assembled;
        found = us_stacks_take(&finisher->stacks, record, &assembled, error);
        if (found == US_NEXT_DONE)
            continue;
        if (found == US_NEXT_FAILED)
            return found;
        if (!us_short_tasks_follow(&finisher->short_tasks, record)) {
            us_fail_memory(error);
            return US_NEXT_FAILED;
        }
        if (!finisher->waits && only_tells_time(record))
            continue;
        if (!finisher->waits)
            return found;
        struct us_wait_origin origin = {assembled.kind == US_WIRE_CHOSEN_WAIT, assembled.waiter,
                                        assembled.comm};
        if (!us_waits_take(finisher->waits, record, &origin)) {
            us_fail_memory(error);
            return US_NEXT_FAILED;
        }
    }
    return US_NEXT_ITEM;
}

bool us_finisher_end(struct us_finisher *finisher, uint64_t time, struct us_error *error)
{
    return !finisher->waits || us_waits_finish(finisher->waits, time) || us_fail_memory(error);
}
