#include "output/formats/stream.h"

#include <stdio.h>

struct us_rendering {
    size_t start;
    uint32_t size;
    uint32_t variant_plus_one;
};

static bool run_one(struct us_stream *stream, struct us_names_options naming,
                    struct us_error *error)
{
    stream->locations = us_locations_create((struct us_locations_options){.names = naming});
    stream->out_of_memory = !stream->locations;
    us_sink_open_memory(&stream->texts);
    enum us_next next = US_NEXT_ITEM;
    while (next == US_NEXT_ITEM && !stream->out_of_memory && !stream->sink->system_error) {
        const struct us_sample *sample;
        next = us_pipeline_next(stream->pipeline, &sample, error);
        if (next == US_NEXT_ITEM)
            stream->put_sample(stream, sample);
    }
    us_locations_destroy(stream->locations);
    us_gaps_free(&stream->gaps);
    us_sink_discard(&stream->texts);
    us_vec_free(&stream->renderings);
    return stream->out_of_memory ? us_fail_memory(error) : next != US_NEXT_FAILED;
}

bool us_stream_run(struct us_stream *stream, struct us_names_options naming, struct us_error *error)
{
    for (; stream->pipeline; stream->pipeline = us_pipeline_options(stream->pipeline)->joined)
        if (!run_one(stream, naming, error))
            return false;
    return true;
}

static const struct us_rendering *find_rendering(struct us_stream *stream,
                                                 const struct us_frame *frame, uint64_t time,
                                                 unsigned variant)
{
    uint32_t number;
    if (!us_locate(stream->locations, 0, frame, 1, time, &number))
        return NULL;
    while (number >= stream->renderings.count)
        if (!us_vec_push(&stream->renderings, (struct us_rendering){0}))
            return NULL;
    struct us_rendering *rendering = &stream->renderings.items[number];
    if (rendering->variant_plus_one == variant + 1)
        return rendering;

    const struct us_location *location = us_locations_named(stream->locations, number);
    if (!location)
        return NULL;
    /* The few locations that come in a second form are rendered each time, and not kept. */
    if (rendering->variant_plus_one) {
        static const struct us_rendering nothing = {0};
        stream->render(stream, stream->sink, frame, location, variant);
        return &nothing;
    }
    size_t start = stream->texts.used;
    stream->render(stream, &stream->texts, frame, location, variant);
    *rendering = (struct us_rendering){start, (uint32_t)(stream->texts.used - start), variant + 1};
    return stream->texts.system_error ? NULL : rendering;
}

const struct us_location *us_stream_locate(struct us_stream *stream, const struct us_frame *frame,
                                           uint64_t time)
{
    const struct us_location *location = us_locations_frame(stream->locations, frame, time);
    stream->out_of_memory |= !location;
    return location;
}

void us_stream_put_frame(struct us_stream *stream, const struct us_frame *frame, uint64_t time,
                         unsigned variant)
{
    const struct us_rendering *rendering =
        stream->out_of_memory ? NULL : find_rendering(stream, frame, time, variant);
    if (!rendering)
        stream->out_of_memory = true;
    else if (rendering->size)
        us_put_bytes(stream->sink, stream->texts.buffer + rendering->start, rendering->size);
}

void us_stream_put_regs(struct us_stream *stream, const struct us_recorded_regs *regs,
                        uint64_t mask,
                        void (*put)(struct us_sink *sink, size_t index, const char *name,
                                    uint64_t value))
{
    const struct us_arch *kernel = us_pipeline_kernel_arch(stream->pipeline);
    for (size_t index = 0; mask && index < regs->values.count; mask &= mask - 1, index++) {
        unsigned bit = (unsigned)__builtin_ctzll(mask);
        bool known = kernel && !(regs->with_vectors && kernel->sampling.extended_mask >> bit & 1);
        const char *name = known ? us_arch_register_name(kernel, bit) : NULL;
        char numbered[16];
        if (!name)
            snprintf(numbered, sizeof numbered, "reg%u", bit);
        put(stream->sink, index, name ? name : numbered, us_word(regs->values, index));
    }
}
