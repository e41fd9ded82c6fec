#include "profile/profile.h"

#include "perfdata/format.h"
#include "profile/filter.h"
#include "profile/queue.h"
#include "profile/stitch.h"
#include "profile/threads.h"

#include <inttypes.h>

enum { DAMAGE_WARNINGS = 10 };

struct us_profile {
    struct us_profile_options options;
    struct us_source *source;
    struct us_store *store;
    struct us_machine *machine;
    struct us_filter filter;
    struct us_queue *queue;
    struct us_stitcher stitcher;
    struct us_totals totals;
    uint64_t damaged;

    /* The reading end runs ahead; its failure waits here until what came before is handed out. */
    enum us_next reading;
    struct us_error reading_error;
    bool idle, skip_unwinding;

    struct us_batch *batch; /* being handed out */
    size_t position;
};

static bool assemble(struct us_profile *profile, struct us_error *error)
{
    struct us_profile_options *options = &profile->options;
    if (options->jobs > US_MAX_JOBS)
        return us_fail(error, US_ERROR_USAGE, "at most %d jobs can run", US_MAX_JOBS);
    if (!options->jobs)
        options->jobs = us_default_jobs();
    if (!us_filter_init(&profile->filter, &options->filter, error))
        return false;
    profile->store = us_store_create(&options->store, error);
    if (!profile->store)
        return false;
    profile->machine = us_machine_create(profile->source->recording, profile->store);
    if (profile->machine && options->store.live)
        us_machine_forget_the_dead(profile->machine);
    profile->queue = us_queue_create(options->jobs);
    return (profile->machine && profile->queue) || us_fail_memory(error);
}

struct us_profile *us_profile_create(struct us_source *source,
                                     const struct us_profile_options *options,
                                     struct us_error *error)
{
    struct us_profile *profile = calloc(1, sizeof *profile);
    if (!profile) {
        source->close(source);
        if (options->cleanup)
            options->cleanup(options->cleanup_context);
        us_fail_memory(error);
        return NULL;
    }
    profile->options = *options;
    profile->source = source;
    profile->reading = US_NEXT_ITEM;
    if (assemble(profile, error))
        return profile;
    us_profile_destroy(profile);
    return NULL;
}

void us_profile_destroy(struct us_profile *profile)
{
    if (!profile)
        return;
    us_queue_destroy(profile->queue);
    us_stitcher_free(&profile->stitcher);
    us_machine_destroy(profile->machine);
    if (profile->store)
        us_store_destroy(profile->store);
    us_filter_free(&profile->filter);
    profile->source->close(profile->source);
    if (profile->options.cleanup)
        profile->options.cleanup(profile->options.cleanup_context);
    free(profile);
}

static void report_damage(struct us_profile *profile, const struct us_record *record)
{
    if (profile->damaged++ < DAMAGE_WARNINGS)
        us_warn(&profile->options.store.warnings,
                "%s: skipped a damaged %s at offset %" PRIu64 ": its fields do not fit its size",
                profile->source->recording->name,
                record->type == PERF_RECORD_SAMPLE ? "sample" : "record", record->offset);
}

/* False when memory runs out. */
static bool admit(struct us_profile *profile, const struct us_record *record,
                  struct us_batch *batch)
{
    if (record->type == PERF_RECORD_SAMPLE) {
        struct us_task_view view;
        if (!us_machine_view(profile->machine, record, &view))
            return false;
        if (us_filter_keeps(&profile->filter, record, view.comm))
            us_batch_add(batch, record, &view, profile->skip_unwinding);
        else
            profile->totals.filtered++;
        return true;
    }
    profile->idle = record->type == US_RECORD_IDLE;
    enum us_applied applied = us_machine_apply(profile->machine, record);
    if (applied == US_APPLIED_MALFORMED)
        report_damage(profile, record);
    us_batch_add(batch, profile->idle ? &(struct us_record){.type = US_RECORD_IDLE} : record, NULL,
                 false);
    return applied != US_APPLIED_NO_MEMORY;
}

static bool may_read(const struct us_profile *profile)
{
    return profile->reading == US_NEXT_ITEM && !profile->idle;
}

static void read_ahead(struct us_profile *profile)
{
    while (may_read(profile)) {
        struct us_batch *batch = us_queue_vacancy(profile->queue);
        if (!batch)
            break;
        while (batch->count < US_BATCH_SIZE && may_read(profile)) {
            struct us_record record;
            profile->reading =
                profile->source->next(profile->source, &record, &profile->reading_error);
            if (profile->reading == US_NEXT_ITEM && !admit(profile, &record, batch)) {
                us_fail_memory(&profile->reading_error);
                profile->reading = US_NEXT_FAILED;
            }
        }
        us_queue_submit(profile->queue);
    }
    const struct us_recording *recording = profile->source->recording;
    if (profile->options.progress)
        profile->options.progress(profile->options.progress_context, recording->bytes_read,
                                  recording->bytes_total);
}

static enum us_next finish(struct us_profile *profile, struct us_error *error)
{
    const struct us_recording *recording = profile->source->recording;
    if (profile->damaged > DAMAGE_WARNINGS)
        us_warn(&profile->options.store.warnings, "%s: skipped %" PRIu64 " damaged records in all",
                recording->name, profile->damaged);
    profile->damaged = 0;
    if (profile->reading == US_NEXT_FAILED) {
        *error = profile->reading_error;
        return US_NEXT_FAILED;
    }
    return us_filter_check_events(&profile->filter, recording, error) ? US_NEXT_DONE
                                                                      : US_NEXT_FAILED;
}

static enum us_next next_batch(struct us_profile *profile, struct us_error *error)
{
    if (profile->batch && !profile->batch->out_of_memory)
        us_queue_drop_oldest(profile->queue);
    read_ahead(profile);
    profile->batch = us_queue_oldest(profile->queue);
    profile->position = 0;
    if (us_store_out_of_memory(profile->store) ||
        (profile->batch && profile->batch->out_of_memory)) {
        profile->position = US_BATCH_SIZE;
        us_fail_memory(error);
        return US_NEXT_FAILED;
    }
    return profile->batch ? US_NEXT_ITEM : finish(profile, error);
}

static bool commit_sample(struct us_profile *profile, struct us_item *item)
{
    struct us_sample *sample = &item->sample;
    if (profile->options.stitch && !us_stitch(&profile->stitcher, item->view.life, sample))
        return false;
    profile->totals.samples++;
    profile->totals.broken += us_end_is_broken(sample->end);
    if (sample->end < US_END_COUNT)
        profile->totals.ends[sample->end]++;
    return true;
}

enum us_next us_profile_step(struct us_profile *profile, struct us_step *step,
                             struct us_error *error)
{
    for (;;) {
        if (!profile->batch || profile->position >= profile->batch->count) {
            enum us_next next = next_batch(profile, error);
            if (next != US_NEXT_ITEM)
                return next;
            continue;
        }
        struct us_item *item = &profile->batch->items[profile->position++];
        if (item->malformed) {
            report_damage(profile, &item->record);
            continue;
        }
        bool is_sample = item->record.type == PERF_RECORD_SAMPLE;
        if (item->record.type == US_RECORD_IDLE)
            profile->idle = false;
        if (is_sample && !commit_sample(profile, item)) {
            us_fail_memory(error);
            return US_NEXT_FAILED;
        }
        *step = (struct us_step){&item->record, is_sample ? &item->sample : NULL};
        return US_NEXT_ITEM;
    }
}

enum us_next us_profile_next(struct us_profile *profile, const struct us_sample **sample,
                             struct us_error *error)
{
    struct us_step step = {0};
    enum us_next next;
    do
        next = us_profile_step(profile, &step, error);
    while (next == US_NEXT_ITEM && !step.sample);
    *sample = step.sample;
    return next;
}

const struct us_sample *us_profile_ahead(const struct us_profile *profile, size_t distance)
{
    size_t position = profile->position + distance - 1;
    if (!profile->batch || position >= profile->batch->count)
        return NULL;
    const struct us_item *item = &profile->batch->items[position];
    return us_item_is_sample(item) ? &item->sample : NULL;
}

void us_profile_skip_unwinding(struct us_profile *profile, bool skip)
{
    profile->skip_unwinding = skip;
}

const struct us_recording *us_profile_recording(const struct us_profile *profile)
{
    return profile->source->recording;
}

const struct us_profile_options *us_profile_options(const struct us_profile *profile)
{
    return &profile->options;
}

struct us_store *us_profile_store(struct us_profile *profile)
{
    return profile->store;
}

const struct us_arch *us_profile_kernel_arch(const struct us_profile *profile)
{
    return us_machine_arch(profile->machine);
}

const struct us_totals *us_profile_totals(const struct us_profile *profile)
{
    return &profile->totals;
}
