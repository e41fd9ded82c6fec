#include "output/formats/labelled.h"

#include "source/event_kind.h"
#include "source/layout.h"

enum { SHORT_CONTAINER_ID = 12 };

#define TWO_BUILDS (US_NONE - 1)

struct builder {
    struct us_labelled *profile;
    struct us_map leaders; /* by pid: the last thread whose tid is that */
    struct us_map row_numbers;
};

uint64_t us_cpu_tick(const struct us_event *event)
{
    return us_event_is_timer(event) && !us_event_measures_spans(event) && !event->weighed_by
               ? us_event_interval(event)
               : 0;
}

static const struct us_event *event_of(const struct us_labelled *profile, uint32_t event)
{
    return profile->tally->recording->events.items[event];
}

static uint32_t text_number(struct us_labelled *profile, const char *text, size_t most)
{
    return us_strings_number(&profile->texts, text ? text : "", text ? strnlen(text, most) : 0);
}

static const char *users_value(const struct us_labelled *profile, const char *key)
{
    for (size_t i = profile->labelling.attribute_count; i-- > 0;)
        if (!strcmp(profile->labelling.attributes[i].key, key))
            return profile->labelling.attributes[i].value;
    return NULL;
}

/* Scopes and users' sessions are numbered, so they make poor names. */
static uint32_t service_name(struct us_labelled *profile, struct us_provenance origin)
{
    const char *chosen = users_value(profile, "service.name");
    const char *suffix = origin.unit ? strrchr(origin.unit, '.') : NULL;
    if (chosen)
        return text_number(profile, chosen, SIZE_MAX);
    if (origin.container)
        return text_number(profile, origin.container, SHORT_CONTAINER_ID);
    if (suffix && !strcmp(suffix, ".service"))
        return text_number(profile, origin.unit, (size_t)(suffix - origin.unit));
    return text_number(profile, origin.process, SIZE_MAX);
}

static uint32_t service_of(struct us_labelled *profile, struct us_provenance origin)
{
    uint32_t name = service_name(profile, origin);
    uint32_t unit = text_number(profile, origin.unit, SIZE_MAX);
    uint32_t container = text_number(profile, origin.container, SIZE_MAX);
    uint32_t *number = us_map_at(&profile->service_numbers, name, (uint64_t)unit << 32 | container);
    if (!number || name == US_NONE || unit == US_NONE || container == US_NONE)
        return US_NONE;
    struct us_service service = {profile->texts.all.items[name].text, origin.unit,
                                 origin.container};
    if (*number == US_NONE && us_vec_push(&profile->services, service))
        *number = (uint32_t)profile->services.count - 1;
    return *number;
}

static bool find_leaders(struct builder *builder)
{
    const struct us_tally *tally = builder->profile->tally;
    for (size_t i = 0; i < tally->threads.count; i++) {
        const struct us_thread_label *thread = &tally->threads.items[i];
        uint32_t *leader = us_map_at(&builder->leaders, thread->pid, 0);
        if (!leader)
            return false;
        if (*leader == US_NONE || thread->pid == thread->tid)
            *leader = (uint32_t)i;
    }
    return true;
}

static struct us_provenance origin_of(const struct builder *builder, uint32_t number)
{
    const struct us_labelled *profile = builder->profile;
    const struct us_thread_label *threads = profile->tally->threads.items;
    struct us_provenance origin = {0};
    if (profile->labelling.origins)
        origin = profile->labelling.origins[number];
    if (threads[number].pid != threads[number].tid)
        number = us_map_get(&builder->leaders, threads[number].pid, 0);
    if (!origin.process)
        origin.process = threads[number].comm;
    return origin;
}

/* Threads of one process and name count as one. */
static bool add_row(struct builder *builder, const struct us_row *from, uint32_t leaf)
{
    struct us_labelled *profile = builder->profile;
    const struct us_thread_label *thread = &profile->tally->threads.items[from->thread];
    struct us_provenance origin = origin_of(builder, from->thread);
    struct us_labelled_row row = {service_of(profile, origin),
                                  from->event,
                                  thread->pid,
                                  leaf,
                                  origin.process,
                                  thread->comm,
                                  {0}};
    uint32_t name = text_number(profile, thread->comm, SIZE_MAX);
    uint32_t *number = us_map_at(&builder->row_numbers, (uint64_t)leaf << 32 | row.pid,
                                 (uint64_t)name << 32 | row.event);
    if (!number || name == US_NONE || row.service == US_NONE)
        return false;
    if (*number == US_NONE) {
        if (!us_vec_push(&profile->rows, row))
            return false;
        *number = (uint32_t)profile->rows.count - 1;
    }
    uint64_t tick = us_cpu_tick(event_of(profile, row.event));
    uint64_t samples = tick && !(from->weight % tick) ? from->weight / tick : from->samples;
    us_cost_add(&profile->rows.items[*number].cost, (struct us_cost){samples, from->weight});
    return true;
}

/* Views add a file's name only while a namesake has samples too, which would rename a function from
 * one interval to the next. The store gets the file anyway. */
const char *us_labelled_function_name(const struct us_labelled *profile, uint32_t node)
{
    const struct us_call_function *function = us_calltree_function(&profile->tree, node);
    const char *text = us_calltree_text(&profile->tree, function->name);
    if (!profile->labelling.is_interval || !function->label ||
        !us_calltree_site(&profile->tree, node)->file)
        return text;
    size_t length = strlen(function->label->name);
    return !strncmp(text, function->label->name, length) && !strncmp(text + length, " (", 2)
               ? function->label->name
               : text;
}

static struct us_build_id build_id_of(const struct us_location *location)
{
    return us_object_build_id(location->binary->object);
}

static bool index_binaries(struct us_labelled *profile)
{
    const struct us_location *locations = profile->tally->locations;
    for (uint32_t i = 0; i < profile->tally->location_count; i++) {
        const struct us_binary *binary = locations[i].binary;
        if (!binary || !binary->object)
            continue;
        uint32_t *known =
            us_map_at(&profile->binaries, us_hash_bytes(binary->name, strlen(binary->name)), 0);
        if (!known)
            return false;
        if (*known == US_NONE)
            *known = i;
        if (*known == TWO_BUILDS || locations[*known].binary->object == binary->object)
            continue;
        struct us_build_id one = build_id_of(&locations[*known]),
                           other = build_id_of(&locations[i]);
        if (!us_build_id_equal(&one, &other))
            *known = TWO_BUILDS;
    }
    return true;
}

struct us_build_id us_labelled_build_id(const struct us_labelled *profile, const char *binary)
{
    uint32_t known = us_map_get(&profile->binaries, us_hash_bytes(binary, strlen(binary)), 0);
    return known >= TWO_BUILDS ? (struct us_build_id){0}
                               : build_id_of(&profile->tally->locations[known]);
}

static int by_service(const void *left_pointer, const void *right_pointer)
{
    const struct us_labelled_row *left = left_pointer, *right = right_pointer;
    const uint32_t lefts[] = {left->service, left->event, left->pid, left->leaf};
    const uint32_t rights[] = {right->service, right->event, right->pid, right->leaf};
    for (size_t i = 0; i < US_COUNT_OF(lefts); i++)
        if (lefts[i] != rights[i])
            return lefts[i] < rights[i] ? -1 : 1;
    return strcmp(left->thread, right->thread);
}

bool us_labelled_build(struct us_labelled *profile, const struct us_tally *tally,
                       struct us_labelling labelling)
{
    *profile = (struct us_labelled){.tally = tally, .labelling = labelling};
    if (!us_calltree_init(&profile->tree,
                          (struct us_calltree_options){.marks = true, .lines = true}))
        return false;
    struct builder builder = {.profile = profile};
    uint32_t *leaves = us_calltree_add(&profile->tree, tally, US_EVERY_EVENT);
    bool ok = leaves && find_leaders(&builder) && index_binaries(profile);
    for (size_t i = 0; ok && i < tally->rows.count; i++)
        ok = add_row(&builder, &tally->rows.items[i], leaves[i]);
    if (ok && profile->rows.count)
        qsort(profile->rows.items, profile->rows.count, sizeof *profile->rows.items, by_service);
    free(leaves);
    us_map_free(&builder.leaders);
    us_map_free(&builder.row_numbers);
    return ok;
}

void us_labelled_free(struct us_labelled *profile)
{
    us_calltree_free(&profile->tree);
    us_vec_free(&profile->rows);
    us_vec_free(&profile->services);
    us_strings_free(&profile->texts);
    us_map_free(&profile->service_numbers);
    us_map_free(&profile->binaries);
}

size_t us_labelled_run(const struct us_labelled *profile, size_t first, size_t count, bool of_event)
{
    const struct us_labelled_row *rows = profile->rows.items + first;
    size_t run = 1;
    while (run < count && rows[run].service == rows->service &&
           (!of_event || rows[run].event == rows->event))
        run++;
    return run;
}

void us_labelled_attributes(const struct us_labelled *profile, uint32_t service,
                            void (*put)(void *context, struct us_attribute attribute),
                            void *context)
{
    const struct us_service *it = &profile->services.items[service];
    const struct us_attribute ours[] = {{"service.name", it->name},
                                        {"host.name", profile->tally->recording->hostname},
                                        {"container.id", it->container},
                                        {"systemd.unit.name", it->unit},
                                        {"unspool.incomplete", profile->tally->recording->complete
                                                                   ? NULL
                                                                   : "the recording is cut short"}};
    for (size_t i = 0; i < US_COUNT_OF(ours); i++)
        if (ours[i].value && !users_value(profile, ours[i].key))
            put(context, ours[i]);
    for (size_t i = 0; i < profile->labelling.attribute_count; i++) {
        struct us_attribute given = profile->labelling.attributes[i];
        if (users_value(profile, given.key) == given.value)
            put(context, given);
    }
}

struct us_measure us_labelled_measure(const struct us_labelled *profile, size_t first, size_t count)
{
    const struct us_labelled_row *rows = profile->rows.items + first;
    const struct us_event *event = event_of(profile, rows->event);
    bool is_cpu_time = us_cpu_tick(event);
    struct us_cost sum = {0};
    for (size_t i = 0; i < count; i++)
        us_cost_add(&sum, rows[i].cost);
    struct us_measure measure = {is_cpu_time ? "cpu" : event->name,
                                 us_event_counts_time(event) ? "nanoseconds" : "count",
                                 sum.samples ? sum.weight / sum.samples : 0, is_cpu_time};
    for (size_t i = 0; i < count; i++)
        measure.is_steady_cpu_time &= rows[i].cost.weight == rows[i].cost.samples * measure.period;
    return measure;
}
