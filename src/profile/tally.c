#include "profile/tally.h"

#include "profile/labels.h"
#include "profile/wait_rows.h"
#include "profile/wait_shape.h"
#include "source/fields.h"

enum { RECENT_THREADS = 64 };

struct us_tally_index {
    struct us_locations *locations;
    struct us_stack_tree *stacks;
    struct us_arena labels;
    struct us_strings comms;
    struct us_map threads, rows, wakings;
    size_t folded_rows;
    struct us_moment last_waker; /* without weight unless the last sample was one */
    /* Most nodes have one row at most. That one stays out of the map. */
    US_VEC(uint32_t) first_rows;
    /* By the address that a pipeline gives the name, which spares hashing its text. */
    struct recent_thread {
        struct us_thread_label label;
        uint32_t number_plus_one;
    } recent_threads[RECENT_THREADS];
};

static bool init(struct us_tally *tally, struct us_pipeline *pipeline,
                 struct us_tally_options options, bool is_whole_recording)
{
    struct us_tally_index *index = calloc(1, sizeof *index);
    *tally = (struct us_tally){.recording = us_pipeline_recording(pipeline),
                               .event = US_NONE,
                               .pipeline = pipeline,
                               .options = options,
                               .index = index};
    if (!index)
        return false;
    unsigned workers = is_whole_recording ? us_pipeline_options(pipeline)->jobs : 1;
    struct us_names_options names = us_names_wanted(pipeline, options.lines);
    names.bounds = true;
    /* A running JIT may not have written a name yet when its code is first sampled. */
    index->locations =
        us_locations_create((struct us_locations_options){.names = names,
                                                          .workers = workers,
                                                          .name_at_once = is_whole_recording,
                                                          .by_name = options.by_name});
    index->stacks = us_stack_tree_create(index->locations, workers);
    return index->locations && index->stacks;
}

bool us_tally_init(struct us_tally *tally, struct us_pipeline *pipeline,
                   struct us_tally_options options)
{
    return init(tally, pipeline, options, false);
}

void us_tally_free(struct us_tally *tally)
{
    struct us_tally_index *index = tally->index;
    if (index) {
        us_stack_tree_destroy(index->stacks);
        us_locations_destroy(index->locations);
        us_arena_free(&index->labels);
        us_strings_free(&index->comms);
        us_map_free(&index->threads);
        us_map_free(&index->rows);
        us_map_free(&index->wakings);
        us_vec_free(&index->first_rows);
        free(index);
    }
    tally->index = NULL;
    us_vec_free(&tally->threads);
    us_vec_free(&tally->rows);
    us_vec_free(&tally->timeline);
    us_vec_free(&tally->wakings);
}

static uint32_t find_thread(struct us_tally *tally, struct us_thread_label label)
{
    struct us_strings *texts = &tally->index->comms;
    label.comm = label.comm ? label.comm : "[unknown]";
    uint32_t comm = us_strings_number(texts, label.comm, strlen(label.comm));
    uint32_t fields =
        label.fields ? us_strings_number(texts, label.fields, strlen(label.fields)) : comm;
    uint32_t *number = us_map_at(&tally->index->threads, (uint64_t)label.pid << 32 | label.tid,
                                 (uint64_t)comm << 32 | fields);
    if (!number || comm == US_NONE || fields == US_NONE)
        return US_NONE;
    label.comm = texts->all.items[comm].text;
    label.fields = label.fields ? texts->all.items[fields].text : NULL;
    if (*number == US_NONE && us_vec_push(&tally->threads, label))
        *number = (uint32_t)(tally->threads.count - 1);
    return *number;
}

static uint32_t thread_of(struct us_tally *tally, const struct us_sample_summary *sample)
{
    struct recent_thread *recent = &tally->index->recent_threads[sample->tid % RECENT_THREADS];
    if (!recent->number_plus_one || recent->label.tid != sample->tid ||
        recent->label.pid != sample->pid || recent->label.comm != sample->comm) {
        recent->label = (struct us_thread_label){sample->pid, sample->tid, sample->comm, NULL};
        recent->number_plus_one = find_thread(tally, recent->label) + 1;
    }
    return recent->number_plus_one - 1;
}

static uint32_t add_row(struct us_tally *tally, struct us_row row)
{
    row.samples = row.weight = 0;
    return us_vec_push(&tally->rows, row) ? (uint32_t)(tally->rows.count - 1) : US_NONE;
}

static uint32_t find_row(struct us_tally *tally, struct us_row row)
{
    struct us_tally_index *index = tally->index;
    if (row.node != US_NONE) {
        if (!us_vec_reserve(&index->first_rows, (size_t)row.node + 1))
            return US_NONE;
        while (index->first_rows.count <= row.node)
            index->first_rows.items[index->first_rows.count++] = US_NONE;
        uint32_t *first = &index->first_rows.items[row.node];
        if (*first == US_NONE)
            return *first = add_row(tally, row);
        const struct us_row *known = &tally->rows.items[*first];
        if (known->thread == row.thread && known->event == row.event && known->end == row.end &&
            known->wait == row.wait)
            return *first;
    }
    uint32_t *number = us_map_at(&index->rows, (uint64_t)row.node << 32 | row.thread,
                                 (uint64_t)row.event << 16 | (uint64_t)row.wait << 8 | row.end);
    if (number && *number == US_NONE)
        *number = add_row(tally, row);
    return number ? *number : US_NONE;
}

/* Adds the row's samples and weight to the one like it, and returns that one's number. */
static uint32_t add_to_row(struct us_tally *tally, struct us_row row)
{
    uint32_t number = row.thread == US_NONE ? US_NONE : find_row(tally, row);
    if (number != US_NONE) {
        tally->rows.items[number].samples += row.samples;
        tally->rows.items[number].weight += row.weight;
    }
    return number;
}

static void note_time(struct us_tally *tally, uint64_t time)
{
    if (time && (!tally->first_time || time < tally->first_time))
        tally->first_time = time;
    if (time > tally->last_time)
        tally->last_time = time;
}

static bool add_waking(struct us_tally *tally, struct us_waking waking)
{
    uint32_t *number = us_map_at(&tally->index->wakings, waking.wait, waking.waker);
    if (number && *number != US_NONE) {
        tally->wakings.items[*number].samples += waking.samples;
        tally->wakings.items[*number].weight += waking.weight;
    } else if (number && us_vec_push(&tally->wakings, waking)) {
        *number = (uint32_t)tally->wakings.count - 1;
    }
    return number && *number != US_NONE;
}

static bool pair_with_waker(struct us_tally *tally, const struct us_sample_summary *sample,
                            uint32_t row)
{
    struct us_moment waker = tally->index->last_waker;
    tally->index->last_waker = (struct us_moment){
        sample->time, us_event_is_waker(sample->event) ? sample->period : 0, row};
    return !sample->wait || !waker.weight || waker.weight != sample->period ||
           waker.time != sample->time ||
           add_waking(tally, (struct us_waking){row, waker.row, 1, sample->period});
}

static bool add_summary(struct us_tally *tally, const struct us_sample_summary *sample,
                        uint32_t thread)
{
    uint32_t row = add_to_row(tally, (struct us_row){.node = sample->stack,
                                                     .thread = thread,
                                                     .event = sample->event->index,
                                                     .end = (uint8_t)sample->end,
                                                     .wait = (uint8_t)sample->wait,
                                                     .samples = 1,
                                                     .weight = sample->period});
    note_time(tally, sample->time);
    return row != US_NONE && (!tally->options.wakings || pair_with_waker(tally, sample, row)) &&
           (!tally->options.timeline ||
            us_vec_push(&tally->timeline, (struct us_moment){sample->time, sample->period, row}));
}

static uint32_t thread_with_fields(struct us_tally *tally, const struct us_sample *sample)
{
    char values[US_MOST_SORT_KEYS * US_FIELD_TEXT_SIZE + 1], *end = values;
    for (size_t i = 0; i < US_MOST_SORT_KEYS && tally->options.fields[i]; i++) {
        const char *name = tally->options.fields[i];
        us_field_format(end, sample->event, us_event_field(sample->event, name, strlen(name)),
                        &sample->fields);
        end += strlen(end);
        *end++ = '\n';
    }
    *end = '\0';
    return find_thread(tally, (struct us_thread_label){sample->fields.pid, sample->fields.tid,
                                                       sample->comm, values});
}

bool us_tally_add(struct us_tally *tally, const struct us_sample *sample)
{
    uint32_t stack;
    if (!us_stack_tree_add(tally->index->stacks, 0, sample, &stack))
        return false;
    struct us_sample_summary summary = us_summarize(sample, stack);
    return add_summary(tally, &summary,
                       tally->options.fields ? thread_with_fields(tally, sample)
                                             : thread_of(tally, &summary));
}

static void choose_event(struct us_tally *tally)
{
    tally->event = US_NONE;
    tally->samples = tally->weight = 0;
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

bool us_tallies_label_alike(const struct us_tally *const *tallies, size_t count)
{
    struct us_labelled *profiles = calloc(count, sizeof *profiles);
    for (size_t i = 0; profiles && i < count; i++) {
        const struct us_tally *tally = tallies[i];
        struct us_names_options names = us_names_wanted(tally->pipeline, tally->options.lines);
        profiles[i] = (struct us_labelled){tally->locations,
                                           tally->location_count,
                                           {names.demangle, names.inlines || names.lines},
                                           &tally->index->labels};
    }
    bool labelled = profiles && us_label_functions(profiles, count);
    free(profiles);
    return labelled;
}

uint32_t us_tally_waker_event(const struct us_tally *tally)
{
    for (uint32_t i = 0; i < tally->recording->events.count; i++)
        if (us_event_is_waker(tally->recording->events.items[i]))
            return i;
    return US_NONE;
}

/* A row keeps its place in the index, so later samples like its own still find it. */
static bool fold_new_rows(struct us_tally *tally)
{
    static const struct us_thread_label interrupt = {.comm = US_INTERRUPT_LABEL};
    struct us_stack_tree *stacks = tally->index->stacks;
    uint32_t wakers = us_tally_waker_event(tally);
    for (; tally->index->folded_rows < tally->rows.count; tally->index->folded_rows++) {
        struct us_row *row = &tally->rows.items[tally->index->folded_rows];
        bool by_interrupt = false;
        if (row->wait)
            us_fold_wait(us_stack_tree_nodes(stacks), tally->locations, row);
        else if (row->event == wakers &&
                 !us_fold_waker(stacks, tally->locations, row, &by_interrupt))
            return false;
        if (by_interrupt && (row->thread = find_thread(tally, interrupt)) == US_NONE)
            return false;
    }
    tally->nodes = us_stack_tree_nodes(stacks);
    return true;
}

bool us_tally_finish(struct us_tally *tally)
{
    if (!us_locations_name_all(tally->index->locations) ||
        us_store_out_of_memory(us_pipeline_store(tally->pipeline)))
        return false;
    tally->locations = us_locations_all(tally->index->locations, &tally->location_count);
    tally->nodes = us_stack_tree_nodes(tally->index->stacks);
    choose_event(tally);
    return fold_new_rows(tally) && us_tallies_label_alike(&(const struct us_tally *){tally}, 1);
}

static bool intern_stack(void *tree, unsigned worker, const struct us_sample *sample,
                         uint32_t *stack)
{
    return us_stack_tree_add(tree, worker, sample, stack);
}

static bool take_step(struct us_tally *tally, const struct us_step *step)
{
    if (step->summary)
        return add_summary(tally, step->summary, thread_of(tally, step->summary));
    return !step->sample || us_tally_add(tally, step->sample);
}

bool us_tally_read(struct us_tally *tally, struct us_pipeline *pipeline,
                   struct us_tally_options options, struct us_error *error)
{
    if (!init(tally, pipeline, options, true))
        return us_fail_memory(error);
    if (options.wakings)
        us_pipeline_keep_wakers(pipeline);
    if (!options.fields)
        us_pipeline_summarize(pipeline,
                              (struct us_stack_interner){intern_stack, tally->index->stacks});
    struct us_step step;
    enum us_next next;
    do
        next = us_pipeline_step(pipeline, &step, error);
    while (next == US_NEXT_ITEM && (take_step(tally, &step) || us_fail_memory(error)));
    us_pipeline_stop(pipeline);
    return next == US_NEXT_DONE && (us_tally_finish(tally) || us_fail_memory(error));
}

/* Numbers in `into`, plus one, by those in `from`; zero until they are needed. */
struct merger {
    struct us_tally *into;
    const struct us_tally *from;
    uint32_t *locations, *rows;
    US_VEC(struct us_node) path;
};

static bool import_stack(struct merger *merger, uint32_t *node)
{
    const struct us_tally *from = merger->from;
    struct us_tally_index *index = merger->into->index;
    merger->path.count = 0;
    for (uint32_t at = *node; at != US_NONE; at = from->nodes.items[at].parent) {
        struct us_node step = from->nodes.items[at];
        uint32_t *location = &merger->locations[step.location];
        if (!*location)
            *location = us_locations_import(index->locations, &from->locations[step.location]) + 1;
        step.location = *location - 1;
        if (!*location || !us_vec_push(&merger->path, step))
            return false;
    }
    return us_stack_tree_add_path(index->stacks, merger->path.items, merger->path.count, node);
}

static bool import_rows(struct merger *merger, const uint32_t *events)
{
    for (size_t i = 0; i < merger->from->rows.count; i++) {
        struct us_row row = merger->from->rows.items[i];
        row.event = events ? events[row.event] : row.event;
        if (!row.samples || row.event == US_NONE)
            continue;
        row.thread = find_thread(merger->into, merger->from->threads.items[row.thread]);
        if (!import_stack(merger, &row.node) ||
            !(merger->rows[i] = add_to_row(merger->into, row) + 1))
            return false;
    }
    return true;
}

static bool import_wakings(const struct merger *merger)
{
    for (size_t i = 0; i < merger->from->wakings.count; i++) {
        struct us_waking waking = merger->from->wakings.items[i];
        waking.wait = merger->rows[waking.wait] - 1;
        waking.waker = merger->rows[waking.waker] - 1;
        if (waking.wait != US_NONE && waking.waker != US_NONE && !add_waking(merger->into, waking))
            return false;
    }
    return true;
}

/* Both are in time order, and so is the result. */
static bool import_timeline(const struct merger *merger)
{
    struct us_tally *into = merger->into;
    const struct us_moment *theirs = merger->from->timeline.items;
    size_t left = merger->from->timeline.count, ours = into->timeline.count, total = ours;
    for (size_t i = 0; i < left; i++)
        total += merger->rows[theirs[i].row] != 0;
    if (!us_vec_reserve(&into->timeline, total))
        return false;
    struct us_moment *moments = into->timeline.items;
    for (into->timeline.count = total; left--;) {
        struct us_moment moment = theirs[left];
        if (!merger->rows[moment.row])
            continue;
        while (ours && moments[ours - 1].time > moment.time)
            moments[--total] = moments[--ours];
        moment.row = merger->rows[moment.row] - 1;
        moments[--total] = moment;
    }
    return true;
}

bool us_tally_merge(struct us_tally *into, const struct us_tally *from, const uint32_t *events)
{
    struct merger merger = {.into = into,
                            .from = from,
                            .locations = calloc(from->location_count + 1, sizeof(uint32_t)),
                            .rows = calloc(from->rows.count + 1, sizeof(uint32_t))};
    bool merged = merger.locations && merger.rows && import_rows(&merger, events) &&
                  import_wakings(&merger) && (!into->options.timeline || import_timeline(&merger));
    free(merger.locations);
    free(merger.rows);
    us_vec_free(&merger.path);
    note_time(into, from->first_time);
    note_time(into, from->last_time);
    return merged && us_tally_finish(into);
}

/* Tables only grow, so what is left moves into new ones. */
bool us_tally_forget_before(struct us_tally *tally, uint64_t time)
{
    if (!us_tally_finish(tally))
        return false;
    size_t kept = 0;
    tally->first_time = tally->last_time = 0;
    for (size_t i = 0; i < tally->timeline.count; i++) {
        struct us_moment moment = tally->timeline.items[i];
        if (moment.time >= time) {
            tally->timeline.items[kept++] = moment;
            note_time(tally, moment.time);
        } else {
            tally->rows.items[moment.row].samples--;
            tally->rows.items[moment.row].weight -= moment.weight;
        }
    }
    tally->timeline.count = kept;
    struct us_tally old = *tally;
    bool moved =
        us_tally_init(tally, old.pipeline, old.options) && us_tally_merge(tally, &old, NULL);
    us_tally_free(&old);
    return moved;
}
