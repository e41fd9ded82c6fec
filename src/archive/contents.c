#include "archive/contents.h"

#include "profile/locations.h"
#include "source/format.h"

/* Naming every frame in full makes the store load its files. False when memory runs out. */
static bool take_sample(struct us_archive_contents *contents, struct us_locations *locations,
                        const struct us_sample *sample)
{
    contents->unfinished += sample->fields.stack.size &&
                            (sample->end == US_END_NO_BINARY || sample->end == US_END_WRONG_BINARY);
    for (uint32_t i = 0; i < sample->frame_count; i++)
        if (!us_locations_frame(locations, &sample->frames[i], sample->fields.time))
            return false;
    return us_lost_binaries_count(&contents->lost, sample);
}

bool us_gather_archive(struct us_pipeline *pipeline, struct us_archive_contents *contents,
                       struct us_error *error)
{
    *contents = (struct us_archive_contents){0};
    struct us_locations *locations = us_locations_create(
        (struct us_locations_options){.names = {.inlines = true, .lines = true}});
    bool has_memory = locations;
    enum us_next next = US_NEXT_DONE;
    const struct us_sample *sample;
    while (has_memory && (next = us_pipeline_next(pipeline, &sample, error)) == US_NEXT_ITEM)
        has_memory = take_sample(contents, locations, sample);
    us_locations_destroy(locations);
    if (!has_memory || us_store_out_of_memory(us_pipeline_store(pipeline)))
        return us_fail_memory(error);

    /* The unused part of an empty dump is whatever the ring buffer held before. */
    const struct us_recording *recording = us_pipeline_recording(pipeline);
    for (size_t i = 0; i < recording->events.count; i++)
        if (recording->events.items[i]->attr.sample_type & PERF_SAMPLE_STACK_USER)
            contents->has_dumps = true;
    us_lost_binaries_sort(&contents->lost);
    return next == US_NEXT_DONE;
}
