#include "profile/tally.h"

enum { TRAILS = 16 };

struct trail_step {
    uint64_t ip;
    const struct us_region *region;
    uint32_t node, manner;
};

/* The last stack of a thread, outermost first. The next one mostly starts the same way, and those
 * frames then need no lookup. */
struct trail {
    US_VEC(struct trail_step) steps;
};

struct builder {
    struct us_tally *tally;
    struct us_tally_options options;
    struct us_map nodes, threads, rows;
    struct trail trails[TRAILS];
};

static uint32_t find_thread(struct builder *builder, const struct us_sample *sample)
{
    struct us_tally *tally = builder->tally;
    struct us_thread_label label = {sample->fields.pid, sample->fields.tid,
                                    sample->comm ? sample->comm : "[unknown]"};
    uint32_t *number = us_map_at(&builder->threads, (uint64_t)label.pid << 32 | label.tid,
                                 (uintptr_t)sample->comm);
    if (!number)
        return US_NONE;
    if (*number == US_NONE && us_vec_push(&tally->threads, label))
        *number = (uint32_t)(tally->threads.count - 1);
    return *number;
}

static uint32_t manner_of(const struct us_frame *frame)
{
    return (uint32_t)frame->via << 3 | (uint32_t)frame->exact << 2 |
           (uint32_t)frame->trampoline << 1 | frame->kernel;
}

static uint32_t find_node(struct builder *builder, uint32_t parent, const struct us_frame *frame,
                          uint64_t time)
{
    struct us_tally *tally = builder->tally;
    struct us_node node = {parent, us_names_locate(tally->names, frame, time), frame->via,
                           frame->kernel};
    uint32_t *number = node.location == US_NONE
                           ? NULL
                           : us_map_at(&builder->nodes, (uint64_t)parent << 32 | node.location,
                                       (uint64_t)node.via << 1 | node.kernel);
    if (!number)
        return US_NONE;
    if (*number == US_NONE && us_vec_push(&tally->nodes, node))
        *number = (uint32_t)(tally->nodes.count - 1);
    return *number;
}

/* Generated code can change under one address, so its frames are always looked up. */
static bool follows(const struct trail_step *step, const struct us_frame *frame)
{
    return step->ip == frame->ip && step->region == frame->region &&
           step->manner == manner_of(frame) &&
           (!frame->region || frame->kernel || frame->region->kind != US_REGION_ANONYMOUS);
}

static bool find_stack(struct builder *builder, struct trail *trail, const struct us_sample *sample,
                       uint32_t *node)
{
    size_t count = sample->frame_count;
    if (!us_vec_reserve(&trail->steps, count))
        return false;
    size_t depth = 0;
    size_t shared = count < trail->steps.count ? count : trail->steps.count;
    while (depth < shared &&
           follows(&trail->steps.items[depth], &sample->frames[count - 1 - depth]))
        depth++;
    *node = depth ? trail->steps.items[depth - 1].node : US_NONE;
    for (; depth < count; depth++) {
        const struct us_frame *frame = &sample->frames[count - 1 - depth];
        *node = find_node(builder, *node, frame, sample->fields.time);
        if (*node == US_NONE)
            return false;
        trail->steps.items[depth] =
            (struct trail_step){frame->ip, frame->region, *node, manner_of(frame)};
    }
    trail->steps.count = count;
    return true;
}

static bool add_sample(struct builder *builder, const struct us_sample *sample)
{
    struct us_tally *tally = builder->tally;
    struct us_row row = {.thread = find_thread(builder, sample),
                         .event = sample->event->index,
                         .end = (uint8_t)sample->end};
    if (row.thread == US_NONE ||
        !find_stack(builder, &builder->trails[row.thread % TRAILS], sample, &row.node))
        return false;
    uint32_t *number = us_map_at(&builder->rows, (uint64_t)row.node << 32 | row.thread,
                                 (uint64_t)row.event << 8 | row.end);
    if (!number)
        return false;
    if (*number == US_NONE) {
        if (!us_vec_push(&tally->rows, row))
            return false;
        *number = (uint32_t)(tally->rows.count - 1);
    }
    tally->rows.items[*number].samples++;
    tally->rows.items[*number].weight += sample->fields.period;

    uint64_t time = sample->fields.time;
    if (time && (!tally->first_time || time < tally->first_time))
        tally->first_time = time;
    if (time > tally->last_time)
        tally->last_time = time;
    return !builder->options.timeline ||
           us_vec_push(&tally->timeline, (struct us_moment){time, sample->fields.period, *number});
}

static void choose_event(struct us_tally *tally)
{
    for (size_t i = 0; i < tally->rows.count; i++) {
        const struct us_row *row = &tally->rows.items[i];
        if (row->event < tally->event) {
            tally->event = row->event;
            tally->samples = tally->weight = 0;
        }
        if (row->event == tally->event) {
            tally->samples += row->samples;
            tally->weight += row->weight;
        }
    }
}

static bool add_samples(struct us_tally *tally, struct us_profile *profile,
                        struct us_tally_options options, struct us_error *error)
{
    struct builder builder = {.tally = tally, .options = options};
    const struct us_sample *sample;
    enum us_next next;
    do
        next = us_profile_next(profile, &sample, error);
    while (next == US_NEXT_ITEM && (add_sample(&builder, sample) || us_fail_memory(error)));
    us_map_free(&builder.nodes);
    us_map_free(&builder.threads);
    us_map_free(&builder.rows);
    for (size_t i = 0; i < TRAILS; i++)
        us_vec_free(&builder.trails[i].steps);
    return next == US_NEXT_DONE;
}

bool us_tally_build(struct us_tally *tally, struct us_profile *profile,
                    struct us_tally_options options, struct us_error *error)
{
    const struct us_profile_options *settings = us_profile_options(profile);
    *tally = (struct us_tally){.recording = us_profile_recording(profile),
                               .event = US_NONE,
                               .names = us_names_create(us_names_wanted(profile, options.lines))};
    if (!tally->names)
        return us_fail_memory(error);
    if (!add_samples(tally, profile, options, error))
        return false;
    if (!us_names_resolve(tally->names, settings->jobs) ||
        us_store_out_of_memory(us_profile_store(profile)))
        return us_fail_memory(error);
    tally->locations = us_names_locations(tally->names, &tally->location_count);
    choose_event(tally);
    return true;
}

void us_tally_free(struct us_tally *tally)
{
    us_vec_free(&tally->nodes);
    us_vec_free(&tally->threads);
    us_vec_free(&tally->rows);
    us_vec_free(&tally->timeline);
    us_names_destroy(tally->names);
    tally->names = NULL;
}

const char *us_line_label(const struct us_location *location, const struct us_line *line,
                          char buffer[US_LABEL_SIZE])
{
    if (line->function)
        return line->function;
    if (!location->mapping)
        return "[unknown]";
    const char *name = location->mapping->name;
    if (name[0] == '[')
        return name;
    const char *slash = strrchr(name, '/');
    name = slash ? slash + 1 : name;
    size_t length = strnlen(name, US_LABEL_SIZE - 3);
    buffer[0] = '[';
    memcpy(buffer + 1, name, length);
    memcpy(buffer + 1 + length, "]", 2);
    return buffer;
}
