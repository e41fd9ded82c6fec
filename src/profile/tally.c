#include "profile/tally.h"

enum { KNOWN_STACKS = 1 << 16, LOOK_AHEAD = 3, NEW_FRAMES = 5 };

struct builder {
    struct us_tally *tally;
    struct us_tally_options options;
    struct us_stack_tree stacks;
    /* Most nodes have one row at most. That one stays out of the map. */
    US_VEC(uint32_t) first_rows;
    struct us_map threads, rows;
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

static uint32_t add_row(struct builder *builder, struct us_row row)
{
    struct us_tally *tally = builder->tally;
    return us_vec_push(&tally->rows, row) ? (uint32_t)(tally->rows.count - 1) : US_NONE;
}

static uint32_t find_row(struct builder *builder, struct us_row row)
{
    if (row.node != US_NONE) {
        if (!us_vec_reserve(&builder->first_rows, (size_t)row.node + 1))
            return US_NONE;
        while (builder->first_rows.count <= row.node)
            builder->first_rows.items[builder->first_rows.count++] = US_NONE;
        uint32_t *first = &builder->first_rows.items[row.node];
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
        !us_stack_tree_add(&builder->stacks, row.thread, sample, &row.node))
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

/* Mostly a stack is known by its id, or is new in its innermost frames alone. */
static void prefetch(const struct builder *builder, const struct us_pipeline *pipeline)
{
    const struct us_sample *sample = us_pipeline_ahead(pipeline, 2 * LOOK_AHEAD);
    if (sample)
        __builtin_prefetch(
            sample->stack_id ? (const void *)&builder->known_stacks[sample->stack_id % KNOWN_STACKS]
                             : sample->frames);
    sample = us_pipeline_ahead(pipeline, LOOK_AHEAD);
    if (!sample)
        return;
    const struct known_stack *known = &builder->known_stacks[sample->stack_id % KNOWN_STACKS];
    if (sample->stack_id && known->id == sample->stack_id)
        __builtin_prefetch(&builder->tally->rows.items[known->row]);
    else if (sample->frame_count)
        us_names_prefetch(builder->tally->names, sample->frames,
                          sample->frame_count < NEW_FRAMES ? sample->frame_count : NEW_FRAMES);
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

static bool add_samples(struct us_tally *tally, struct us_pipeline *pipeline,
                        struct us_tally_options options, struct us_error *error)
{
    struct builder builder = {.tally = tally,
                              .options = options,
                              .stacks = {.nodes = &tally->nodes, .names = tally->names},
                              .known_stacks = calloc(KNOWN_STACKS, sizeof *builder.known_stacks)};
    if (!builder.known_stacks)
        return us_fail_memory(error);
    const struct us_sample *sample;
    enum us_next next;
    do {
        next = us_pipeline_next(pipeline, &sample, error);
        if (next == US_NEXT_ITEM)
            prefetch(&builder, pipeline);
    } while (next == US_NEXT_ITEM && (add_sample(&builder, sample) || us_fail_memory(error)));
    us_stack_tree_free(&builder.stacks);
    us_map_free(&builder.threads);
    us_map_free(&builder.rows);
    us_vec_free(&builder.first_rows);
    free(builder.known_stacks);
    return next == US_NEXT_DONE;
}

bool us_tally_build(struct us_tally *tally, struct us_pipeline *pipeline,
                    struct us_tally_options options, struct us_error *error)
{
    const struct us_pipeline_options *settings = us_pipeline_options(pipeline);
    *tally = (struct us_tally){.recording = us_pipeline_recording(pipeline),
                               .event = US_NONE,
                               .names = us_names_create(us_names_wanted(pipeline, options.lines))};
    if (!tally->names)
        return us_fail_memory(error);
    if (!add_samples(tally, pipeline, options, error))
        return false;
    if (!us_names_resolve(tally->names, settings->jobs) ||
        us_store_out_of_memory(us_pipeline_store(pipeline)))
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
