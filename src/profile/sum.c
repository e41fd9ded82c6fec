#include "profile/sum.h"

#include "profile/losses.h"
#include "source/event_kind.h"
#include "source/fields.h"
#include "source/time_range.h"

#include <stdio.h>

bool us_tally_sum_one(struct us_tally *tally, struct us_pipeline *pipeline,
                      struct us_tally_options options, struct us_error *error)
{
    *tally = (struct us_tally){0};
    for (const char *const *field = options.fields; field && *field; field++)
        if (!us_recording_check_field(us_pipeline_recording(pipeline), *field, strlen(*field),
                                      error))
            return false;
    return us_tally_read(tally, pipeline, options, error) &&
           (us_tally_add_losses(tally) || us_fail_memory(error));
}

const struct us_event *us_tally_find_event(const struct us_tally *tally,
                                           const struct us_event *event)
{
    const struct us_event *found = NULL;
    for (size_t i = 0, last = US_NONE; i < tally->rows.count; last = tally->rows.items[i++].event) {
        const struct us_event *own = tally->recording->events.items[tally->rows.items[i].event];
        if (own->index != last && strcmp(own->name, event->name) == 0)
            return own;
        if (own->index != last && !found && us_events_count_the_same(own, event))
            found = own;
    }
    return found;
}

/* Null if `recording` has no event that counts what `event` does. */
static const struct us_event *counterpart(const struct us_recording *recording,
                                          const struct us_event *event)
{
    const struct us_event *found = NULL;
    for (size_t i = recording->events.count; i-- > 0;) {
        const struct us_event *own = recording->events.items[i];
        if (strcmp(own->name, event->name) == 0)
            return own;
        found = us_events_count_the_same(own, event) ? own : found;
    }
    return found;
}

static bool all_have(const struct us_pipeline *pipeline, const struct us_event *event)
{
    for (; pipeline; pipeline = us_pipeline_options(pipeline)->joined)
        if (!counterpart(us_pipeline_recording(pipeline), event))
            return false;
    return true;
}

static bool fail_other_events(const struct us_tally *part, const struct us_pipeline *first,
                              struct us_error *error)
{
    const struct us_event *event = part->recording->events.items[part->event];
    while (counterpart(us_pipeline_recording(first), event))
        first = us_pipeline_options(first)->joined;
    const struct us_recording *other = us_pipeline_recording(first);
    return us_fail(
        error, US_ERROR_FORMAT,
        "%s samples %s, and %s samples %s: they cannot be added up. Record both with the "
        "same -e, or choose an event that both have with --event",
        part->recording->name, event->name, other->name,
        other->events.count ? other->events.items[0]->name : "nothing");
}

/* Moves the samples of another boot or machine to where they belong by the time of day. */
static void shift_times(struct us_tally *tally, uint64_t shift)
{
    if (!shift || !tally->first_time)
        return;
    for (size_t i = 0; i < tally->timeline.count; i++)
        tally->timeline.items[i].time += tally->timeline.items[i].time ? shift : 0;
    tally->first_time += shift;
    tally->last_time += shift;
}

static void join_clocks(struct us_tally *tally, struct us_recording *whole, struct us_tally *part)
{
    struct us_extent extent = {whole->first_time, whole->last_time, whole->wall_offset, false};
    us_extent_widen(&extent, part->recording);
    shift_times(tally, whole->wall_offset - extent.wall_offset);
    if (extent.wall_offset && part->recording->wall_offset)
        shift_times(part, part->recording->wall_offset - extent.wall_offset);
    whole->first_time = extent.first;
    whole->last_time = extent.last;
    whole->wall_offset = extent.wall_offset;
}

static void describe_together(struct us_recording *whole, const struct us_recording *part)
{
    whole->complete &= part->complete;
    whole->lost += part->lost;
    whole->throttles += part->throttles;
    whole->throttled_time += part->throttled_time;
    whole->written = whole->written > part->written ? whole->written : part->written;
    if (!whole->arch || !part->arch || strcmp(whole->arch, part->arch) != 0)
        whole->arch = NULL;
}

static bool add_part(struct us_tally *tally, struct us_recording *whole, struct us_tally *part,
                     struct us_error *error)
{
    const struct us_recording *recording = part->recording;
    if (part->event != US_NONE && !all_have(tally->pipeline, recording->events.items[part->event]))
        return fail_other_events(part, tally->pipeline, error);
    uint32_t *events = calloc(recording->events.count + 1, sizeof *events);
    if (!events)
        return us_fail_memory(error);
    for (size_t i = 0; i < recording->events.count; i++) {
        const struct us_event *event = recording->events.items[i];
        events[i] = all_have(tally->pipeline, event) ? counterpart(whole, event)->index : US_NONE;
    }
    describe_together(whole, recording);
    join_clocks(tally, whole, part);
    bool merged = us_tally_merge(tally, part, events);
    free(events);
    return merged || us_fail_memory(error);
}

/* Starts as a copy of the first recording, with which it shares its events and its memory. */
static struct us_recording *begin_description(const struct us_pipeline *pipeline)
{
    struct us_recording *first = (struct us_recording *)us_pipeline_recording(pipeline);
    struct us_recording *whole = us_arena_alloc(&first->arena, sizeof *whole);
    size_t others = 0, size = strlen(first->name) + sizeof " and 4294967295 more";
    while ((pipeline = us_pipeline_options(pipeline)->joined))
        others++;
    char *name = us_arena_alloc(&first->arena, size);
    if (!whole || !name)
        return NULL;
    snprintf(name, size, "%s and %zu more", first->name, others);
    *whole = (struct us_recording){.name = name, .complete = true, .arch = first->arch};
    return whole;
}

bool us_tally_sum(struct us_tally *tally, struct us_pipeline *pipeline,
                  struct us_tally_options options, struct us_error *error)
{
    if (!us_pipeline_options(pipeline)->joined)
        return us_tally_sum_one(tally, pipeline, options, error);
    struct us_recording *whole =
        us_tally_init(tally, pipeline, options) ? begin_description(pipeline) : NULL;
    if (!whole)
        return us_fail_memory(error);
    tally->recording = whole;
    bool added = true;
    for (struct us_pipeline *at = pipeline; added && at; at = us_pipeline_options(at)->joined) {
        struct us_tally part;
        added = us_tally_sum_one(&part, at, options, error);
        /* Only now, since a pipe can gain events while it is read. */
        whole->events = us_pipeline_recording(pipeline)->events;
        added = added && add_part(tally, whole, &part, error);
        us_tally_free(&part);
    }
    return added;
}
