#include "profile/tally.h"

/* Most nodes have one child and at most one row. Those stay out of the maps, whose slots would be
 * cache misses. */
struct links {
    uint32_t first_child, recent_child, first_row;
};

enum { TRAILS = 16, KNOWN_STACKS = 1 << 16 };

/* A thread's last stack, outermost first. The next mostly starts the same way, and those frames
 * then need no lookup. */
struct trail {
    US_VEC(struct trail_step) steps;
};

struct trail_step {
    struct us_frame frame;
    uint32_t node;
};

struct builder {
    struct us_tally *tally;
    struct us_tally_options options;
    struct us_map nodes, threads, rows;
    US_VEC(struct links) links; /* for each node */
    US_VEC(uint32_t) locations; /* of the sample at hand */
    struct trail trails[TRAILS];
    struct known_stack {
        uint32_t id, row;
    } * known_stacks; /* by the low bits of a stack id */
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

static uint32_t add_node(struct builder *builder, struct us_node node)
{
    struct us_tally *tally = builder->tally;
    if (!us_vec_push(&builder->links, (struct links){US_NONE, US_NONE, US_NONE}) ||
        !us_vec_push(&tally->nodes, node))
        return US_NONE;
    return (uint32_t)(tally->nodes.count - 1);
}

static bool is_node(const struct us_tally *tally, uint32_t number, struct us_node node)
{
    const struct us_node *known = &tally->nodes.items[number];
    return known->location == node.location && known->via == node.via &&
           known->kernel == node.kernel;
}

static uint32_t find_node(struct builder *builder, struct us_node node)
{
    uint32_t parent = node.parent;
    if (parent != US_NONE) {
        struct links links = builder->links.items[parent];
        if (links.first_child == US_NONE) {
            uint32_t child = add_node(builder, node);
            builder->links.items[parent].recent_child = child;
            return builder->links.items[parent].first_child = child;
        }
        if (is_node(builder->tally, links.recent_child, node))
            return links.recent_child;
        if (is_node(builder->tally, links.first_child, node))
            return builder->links.items[parent].recent_child = links.first_child;
    }
    uint32_t *number = us_map_at(&builder->nodes, (uint64_t)parent << 32 | node.location,
                                 (uint64_t)node.via << 1 | node.kernel);
    if (!number)
        return US_NONE;
    if (*number == US_NONE)
        *number = add_node(builder, node);
    if (parent != US_NONE)
        builder->links.items[parent].recent_child = *number;
    return *number;
}

static bool same_frame(const struct us_frame *left, const struct us_frame *right)
{
    return left->ip == right->ip && left->region == right->region && left->via == right->via &&
           left->exact == right->exact && left->trampoline == right->trampoline &&
           left->kernel == right->kernel;
}

static bool find_stack(struct builder *builder, struct trail *trail, const struct us_sample *sample,
                       uint32_t *innermost)
{
    size_t left = sample->frame_count;
    if (!us_vec_reserve(&builder->locations, left) || !us_vec_reserve(&trail->steps, left))
        return false;
    struct trail_step *steps = trail->steps.items;
    size_t depth = 0;
    for (; left && depth < trail->steps.count &&
           same_frame(&steps[depth].frame, &sample->frames[left - 1]);
         left--)
        depth++;
    uint32_t node = depth ? steps[depth - 1].node : US_NONE;
    if (!us_names_locate_all(builder->tally->names, sample->frames, left, sample->fields.time,
                             builder->locations.items))
        return false;
    /* The trail stops at generated code, which can change under one address. */
    bool lasting = true;
    while (left--) {
        const struct us_frame *frame = &sample->frames[left];
        node = find_node(builder, (struct us_node){node, builder->locations.items[left], frame->via,
                                                   frame->kernel});
        if (node == US_NONE)
            return false;
        lasting &= !us_frame_is_generated(frame);
        if (lasting)
            steps[depth++] = (struct trail_step){*frame, node};
    }
    trail->steps.count = depth;
    *innermost = node;
    return true;
}

static uint32_t add_row(struct builder *builder, struct us_row row)
{
    struct us_tally *tally = builder->tally;
    return us_vec_push(&tally->rows, row) ? (uint32_t)(tally->rows.count - 1) : US_NONE;
}

static uint32_t find_row(struct builder *builder, struct us_row row)
{
    if (row.node != US_NONE) {
        uint32_t *first = &builder->links.items[row.node].first_row;
        if (*first == US_NONE)
            return *first = add_row(builder, row);
        const struct us_row *known = &builder->tally->rows.items[*first];
        if (known->thread == row.thread && known->event == row.event && known->end == row.end)
            return *first;
    }
    uint32_t *number = us_map_at(&builder->rows, (uint64_t)row.node << 32 | row.thread,
                                 (uint64_t)row.event << 8 | row.end);
    if (number && *number == US_NONE)
        *number = add_row(builder, row);
    return number ? *number : US_NONE;
}

static uint32_t row_of(struct builder *builder, const struct us_sample *sample)
{
    struct known_stack *known = &builder->known_stacks[sample->stack_id % KNOWN_STACKS];
    if (sample->stack_id && known->id == sample->stack_id)
        return known->row;
    struct us_row row = {.thread = find_thread(builder, sample),
                         .event = sample->event->index,
                         .end = (uint8_t)sample->end};
    if (row.thread == US_NONE ||
        !find_stack(builder, &builder->trails[row.thread % TRAILS], sample, &row.node))
        return US_NONE;
    *known = (struct known_stack){sample->stack_id, find_row(builder, row)};
    return known->row;
}

static bool add_sample(struct builder *builder, const struct us_sample *sample)
{
    struct us_tally *tally = builder->tally;
    uint32_t number = row_of(builder, sample);
    if (number == US_NONE)
        return false;
    tally->rows.items[number].samples++;
    tally->rows.items[number].weight += sample->fields.period;

    uint64_t time = sample->fields.time;
    if (time && (!tally->first_time || time < tally->first_time))
        tally->first_time = time;
    if (time > tally->last_time)
        tally->last_time = time;
    return !builder->options.timeline ||
           us_vec_push(&tally->timeline, (struct us_moment){time, sample->fields.period, number});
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
    struct builder builder = {.tally = tally,
                              .options = options,
                              .known_stacks = calloc(KNOWN_STACKS, sizeof *builder.known_stacks)};
    if (!builder.known_stacks)
        return us_fail_memory(error);
    const struct us_sample *sample;
    enum us_next next;
    do
        next = us_profile_next(profile, &sample, error);
    while (next == US_NEXT_ITEM && (add_sample(&builder, sample) || us_fail_memory(error)));
    us_map_free(&builder.nodes);
    us_map_free(&builder.threads);
    us_map_free(&builder.rows);
    us_vec_free(&builder.links);
    for (size_t i = 0; i < TRAILS; i++)
        us_vec_free(&builder.trails[i].steps);
    free(builder.known_stacks);
    us_vec_free(&builder.locations);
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
