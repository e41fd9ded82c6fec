/* What the formats that write sample by sample have in common. */
#ifndef US_OUTPUT_FORMATS_STREAM_H
#define US_OUTPUT_FORMATS_STREAM_H

#include "profile/gaps.h"
#include "profile/locations.h"
#include "sys/sink.h"

struct us_stream {
    struct us_pipeline *pipeline;
    struct us_sink *sink;
    void *options; /* the format's own */
    void (*put_sample)(struct us_stream *stream, const struct us_sample *sample);
    /* The text of a frame. It is kept, so it may depend only on the location, the name of the
     * frame's mapping and `variant`. */
    void (*render)(const struct us_stream *stream, struct us_sink *text,
                   const struct us_frame *frame, const struct us_location *location,
                   unsigned variant);

    struct us_locations *locations;
    struct us_gaps gaps;
    struct us_sink texts;
    US_VEC(struct us_rendering) renderings; /* by location */
    bool out_of_memory;
};

/* Fill in the first five fields and leave the rest zero. Stops early when the sink fails, which
 * us_sink_commit() then reports. */
bool us_stream_run(struct us_stream *stream, struct us_names_options naming,
                   struct us_error *error);

/* Null when memory runs out, which us_stream_run() then reports. */
const struct us_location *us_stream_locate(struct us_stream *stream, const struct us_frame *frame,
                                           uint64_t time);
void us_stream_put_frame(struct us_stream *stream, const struct us_frame *frame, uint64_t time,
                         unsigned variant);

/* Calls `put` for each register of a sample, under perf's name. */
void us_stream_put_regs(struct us_stream *stream, const struct us_recorded_regs *regs,
                        uint64_t mask,
                        void (*put)(struct us_sink *sink, size_t index, const char *name,
                                    uint64_t value));

#endif
