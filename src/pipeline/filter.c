#include "pipeline/filter.h"

#include "base/strings.h"
#include "source/waiting.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

static bool parse_ids(const char *list, const char *what, uint32_t **ids, size_t *count,
                      struct us_error *error)
{
    if (!list)
        return true;
    *ids = calloc(strlen(list) / 2 + 1, sizeof **ids);
    if (!*ids)
        return us_fail_memory(error);
    for (const char *at = list;;) {
        char *end;
        unsigned long long id = strtoull(at, &end, 10);
        if (!isdigit((unsigned char)*at) || id > UINT32_MAX || (*end && *end != ','))
            return us_fail(error, US_ERROR_USAGE, "'%s' is not a list of %s ids, such as 12,34",
                           list, what);
        (*ids)[(*count)++] = (uint32_t)id;
        if (!*end)
            return true;
        at = end + 1;
    }
}

bool us_filter_init(struct us_filter *filter, const struct us_filter_options *options,
                    struct us_error *error)
{
    *filter = (struct us_filter){.comms = options->comms, .events = options->events};
    return parse_ids(options->pids, "process", &filter->pids.items, &filter->pids.count, error) &&
           parse_ids(options->tids, "thread", &filter->tids.items, &filter->tids.count, error);
}

void us_filter_free(struct us_filter *filter)
{
    us_vec_free(&filter->pids);
    us_vec_free(&filter->tids);
}

static bool keeps_id(const uint32_t *ids, size_t count, uint32_t id)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] == id)
            return true;
    return count == 0;
}

/* "cycles" also stands for "cycles:u" and "cycles/period=9/". */
static bool keeps_event(const struct us_filter *filter, const char *name)
{
    return !filter->events || us_is_listed(filter->events, name, strlen(name)) ||
           us_is_listed(filter->events, name, strcspn(name, ":/"));
}

bool us_filter_chooses_tasks(const struct us_filter *filter)
{
    return filter->pids.count || filter->tids.count || filter->comms;
}

bool us_filter_keeps(const struct us_filter *filter, const struct us_record *sample,
                     const char *comm)
{
    return keeps_id(filter->pids.items, filter->pids.count, sample->pid) &&
           keeps_id(filter->tids.items, filter->tids.count, sample->tid) &&
           (!filter->comms || (comm && us_is_listed(filter->comms, comm, strlen(comm)))) &&
           (keeps_event(filter, sample->event->name) ||
            (filter->keeps_wakers && us_event_is_waker(sample->event) &&
             keeps_event(filter, US_WALL_EVENT)));
}

bool us_filter_check_events(const struct us_filter *filter, const struct us_recording *recording,
                            struct us_error *error)
{
    if (!filter->events)
        return true;
    char names[512] = "none";
    size_t used = 0;
    for (size_t i = 0; i < recording->events.count; i++) {
        const char *name = recording->events.items[i]->name;
        if (keeps_event(filter, name))
            return true;
        if (used < sizeof names)
            used += (size_t)snprintf(names + used, sizeof names - used, i ? ", %s" : "%s", name);
    }
    return us_fail(error, US_ERROR_USAGE, "%s has no event '%s'; it has %s", recording->name,
                   filter->events, names);
}
