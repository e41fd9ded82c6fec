#include "output/formats/jsonl.h"

#include "output/escape.h"
#include "output/formats/payload.h"
#include "profile/wait_shape.h"
#include "source/format.h"
#include "sys/file.h"

#include <inttypes.h>
#include <stdio.h>

struct writer {
    struct us_jsonl_options options; /* first, so that the stream's lead here */
    bool lists_wakers;    /* as samples of their own, because the user named their event */
    struct us_sink waker; /* the text for the wait that comes next */
    uint64_t waker_time, waker_period;
};

static void put_number(struct us_sink *sink, const char *key, uint64_t value)
{
    us_put(sink, key);
    us_put_decimal(sink, value);
    us_put_char(sink, ',');
}

static void put_string(struct us_sink *sink, const char *key, const char *value)
{
    us_put(sink, key);
    us_put_json(sink, value);
    us_put_char(sink, ',');
}

/* The kernel writes -1 for a task that has given up its ids. */
static void put_id(struct us_sink *sink, const char *key, uint32_t id)
{
    us_put(sink, key);
    if (id == US_NO_TASK)
        us_put(sink, "-1");
    else
        us_put_decimal(sink, id);
    us_put_char(sink, ',');
}

static void put_source(struct us_sink *sink, const struct us_line *line)
{
    us_put(sink, ",\"file\":");
    us_put_json(sink, line->file);
    us_put(sink, ",\"line\":");
    if (line->file && line->line)
        us_put_decimal(sink, line->line);
    else
        us_put(sink, "null");
}

static void render_frame(const struct us_stream *stream, struct us_sink *text,
                         const struct us_frame *frame, const struct us_location *location,
                         unsigned variant)
{
    (void)variant;
    const struct us_jsonl_options *options = stream->options;
    const struct us_line *physical = us_location_physical(location);
    put_string(text, "\",\"symbol\":", physical->function);
    us_put(text, "\"dso\":");
    us_put_json(text, frame->region ? us_frame_mapping(frame)->name : NULL);
    if (!options->lines)
        return;
    put_source(text, physical);
    us_put(text, ",\"inlined\":[");
    for (const struct us_line *line = location->lines; line < physical; line++) {
        us_put(text, line == location->lines ? "{\"symbol\":" : ",{\"symbol\":");
        us_put_json(text, line->function);
        put_source(text, line);
        us_put_char(text, '}');
    }
    us_put_char(text, ']');
}

/* Those from `next` on that this physical frame runs. Returns the first that it does not. */
static uint32_t put_interpreted(struct us_stream *stream, const struct us_stored_frames *frames,
                                uint32_t next, uint32_t host)
{
    struct us_sink *sink = stream->sink;
    uint32_t first = next;
    for (; next < frames->count && us_stored_frame(frames, next).host == host; next++) {
        struct us_stored_frame frame = us_stored_frame(frames, next);
        const struct us_runtime_function *function = us_functions_find(
            us_pipeline_functions(stream->pipeline), frame.function, frames->language);
        us_put(sink, next == first ? ",\"interpreted\":[{\"symbol\":" : ",{\"symbol\":");
        us_put_json(sink, function->name);
        put_source(sink, &(struct us_line){.file = *function->file ? function->file : NULL,
                                           .line = frame.line});
        us_put_format(sink, ",\"language\":\"%s\"}", us_language_name(frames->language));
    }
    if (next > first)
        us_put_char(sink, ']');
    return next;
}

static void put_inferred_caller(struct us_stream *stream, const struct us_frame *frame)
{
    const struct us_location *location = us_locations_frame(stream->locations, frame, 0);
    if (!location) {
        stream->out_of_memory = true;
        return;
    }
    const char *symbol = us_location_physical(location)->function;
    char place[US_LABEL_SIZE + 20];
    if (!symbol)
        snprintf(place, sizeof place, "%.*s+0x%" PRIx64, US_LABEL_SIZE,
                 us_base_name(location->binary->name),
                 us_routine_at(location->binary->object, location->code.address).start);
    us_put(stream->sink, ",\"inferred_caller\":");
    us_put_json(stream->sink, symbol ? symbol : place);
}

static void put_gap(struct us_stream *stream, const struct us_frame *outer)
{
    struct us_filling gap = us_gap_beneath(&stream->gaps, outer);
    if (gap.is_inferred)
        put_inferred_caller(stream, &gap.inferred);
    if (gap.is_missing)
        us_put(stream->sink, ",\"caller_missing\":true");
}

static void put_frames(struct us_stream *stream, const struct us_sample *sample)
{
    struct us_sink *sink = stream->sink;
    struct us_stored_frames interpreted = {0};
    if (us_sample_interpreted(sample, &interpreted) && interpreted.gap)
        put_string(sink, "\"runtime_gap\":", us_gap_name(interpreted.gap));
    us_put(sink, "\"frames\":[");
    for (uint32_t i = 0, next = 0; i < sample->frame_count; i++) {
        const struct us_frame *frame = &sample->frames[i];
        if (i)
            us_put_char(sink, ',');
        us_put(sink, "{\"ip\":\"0x");
        us_put_hex(sink, frame->ip, 0);
        us_stream_put_frame(stream, frame, sample->fields.time, 0);
        if (next < interpreted.count)
            next = put_interpreted(stream, &interpreted, next, i - sample->kernel_count);
        if (i + 1 < sample->frame_count && frame[1].callee_skipped)
            put_gap(stream, frame + 1);
        if (frame->kernel)
            us_put(sink, ",\"kernel\":true,\"via\":\"");
        else
            us_put(sink, ",\"kernel\":false,\"via\":\"");
        us_put(sink, us_via_name(frame->via));
        us_put(sink, "\"}");
    }
    us_put(sink, "],");
}

static void put_register(struct us_sink *sink, size_t index, const char *name, uint64_t value)
{
    us_put(sink, index ? ",\"" : "\"");
    us_put(sink, name);
    us_put(sink, "\":\"0x");
    us_put_hex(sink, value, 0);
    us_put_char(sink, '"');
}

static void put_regs(struct us_stream *stream, const char *key, const struct us_recorded_regs *regs,
                     uint64_t mask)
{
    if (!regs->present)
        return;
    us_put(stream->sink, key);
    put_string(stream->sink, "{\"abi\":",
               regs->abi == US_ABI_NONE ? "none"
               : regs->abi == US_ABI_32 ? "32"
                                        : "64");
    us_put(stream->sink, "\"values\":{");
    us_stream_put_regs(stream, regs, mask, put_register);
    us_put(stream->sink, "}},");
}

static void put_counts(struct us_stream *stream, const struct us_sample *sample)
{
    struct us_sink *sink = stream->sink;
    const struct us_recording *recording = us_pipeline_recording(stream->pipeline);
    struct us_count count;
    us_put(sink, "\"counts\":[");
    for (size_t i = 0; us_sample_count(sample->event, &sample->fields, i, &count); i++) {
        const struct us_event *event = us_recording_event(recording, count.id);
        if (!event && !(sample->event->attr.read_format & PERF_FORMAT_GROUP))
            event = sample->event;
        put_string(sink, i ? ",{\"event\":" : "{\"event\":", event ? event->name : NULL);
        us_put(sink, "\"value\":");
        us_put_decimal(sink, count.value);
        us_put_char(sink, '}');
    }
    us_put(sink, "],");
}

static void name_inner_frames(struct us_stream *stream, const struct us_sample *sample,
                              struct us_inner_frames *frames)
{
    frames->count = 0;
    for (const struct us_frame *frame = sample->frames; frames->count < sample->frame_count;
         frame++) {
        const struct us_location *location = us_stream_locate(stream, frame, sample->fields.time);
        if (!location || !us_inner_frames_add(frames, location, frame->kernel))
            break;
    }
}

static void put_end(struct us_sink *sink, enum us_end end)
{
    us_put(sink, "\"end\":\"");
    us_put(sink, us_end_name(end));
    us_put(sink, "\"}");
}

static void hold_waker(struct us_stream *stream, struct us_sample waker)
{
    struct writer *writer = stream->options;
    struct us_sink *output = stream->sink, *sink = stream->sink = &writer->waker;
    struct us_inner_frames frames;
    name_inner_frames(stream, &waker, &frames);
    struct us_waker_shape shape = us_shape_of_waker(&frames);
    if (shape.interrupt) {
        waker.fields.pid = waker.fields.tid = 0;
        waker.comm = US_INTERRUPT_LABEL;
        waker.frame_count = (uint32_t)shape.interrupt;
        waker.end = US_END_NO_STACK;
    }
    if (shape.folded) {
        waker.frames += shape.folded;
        waker.frame_count -= (uint32_t)shape.folded;
    }
    sink->used = 0;
    us_put(sink, "\"waker\":{");
    put_id(sink, "\"pid\":", waker.fields.pid);
    put_id(sink, "\"tid\":", waker.fields.tid);
    if (waker.comm)
        put_string(sink, "\"comm\":", waker.comm);
    put_frames(stream, &waker);
    put_end(sink, waker.end);
    us_put_char(sink, ',');
    stream->out_of_memory |= sink->system_error != 0;
    stream->sink = output;
    writer->waker_time = waker.fields.time;
    writer->waker_period = waker.fields.period;
}

static void put_wait(struct us_stream *stream, const struct us_sample *sample)
{
    struct writer *writer = stream->options;
    if (sample->wait || us_event_is_wall_time(sample->event))
        put_string(stream->sink, "\"state\":", us_wait_name(sample->wait));
    if (sample->wait) {
        struct us_inner_frames frames;
        name_inner_frames(stream, sample, &frames);
        put_string(stream->sink,
                   "\"wait\":", us_wait_name(us_shape_of_wait(sample->wait, &frames).kind));
        if (writer->waker.used && writer->waker_time == sample->fields.time &&
            writer->waker_period == sample->fields.period)
            us_put_bytes(stream->sink, writer->waker.buffer, writer->waker.used);
    }
    if (!us_event_is_waker(sample->event))
        writer->waker.used = 0;
}

static void put_sample(struct us_stream *stream, const struct us_sample *sample)
{
    struct us_sink *sink = stream->sink;
    const struct us_jsonl_options *options = stream->options;
    const struct us_sample_fields *fields = &sample->fields;
    const struct us_attr *attr = &sample->event->attr;
    if (us_event_is_waker(sample->event)) {
        hold_waker(stream, *sample);
        if (!((const struct writer *)stream->options)->lists_wakers)
            return;
    }
    us_put_char(sink, '{');
    if (attr->sample_type & PERF_SAMPLE_TIME)
        put_number(sink, "\"time\":", fields->time);
    if (attr->sample_type & PERF_SAMPLE_TID) {
        put_id(sink, "\"pid\":", fields->pid);
        put_id(sink, "\"tid\":", fields->tid);
    }
    if (attr->sample_type & PERF_SAMPLE_CPU)
        put_id(sink, "\"cpu\":", fields->cpu);
    if (sample->comm)
        put_string(sink, "\"comm\":", sample->comm);
    put_string(sink, "\"event\":", sample->event->name);
    put_number(sink, "\"period\":", fields->period);
    if (attr->sample_type & PERF_SAMPLE_READ)
        put_counts(stream, sample);
    if (attr->sample_type & PERF_SAMPLE_ADDR) {
        us_put(sink, "\"addr\":\"0x");
        us_put_hex(sink, fields->address, 0);
        us_put(sink, "\",");
    }
    if (sample->event->format.size && fields->raw.size) {
        us_put(sink, "\"fields\":");
        us_put_payload_json(sink, sample);
        us_put_char(sink, ',');
    }
    if (sample->arch)
        put_string(sink, "\"arch\":", sample->arch->name);
    if (options->regs) {
        put_regs(stream, "\"user_regs\":", &fields->user_regs, attr->user_regs_mask);
        put_regs(stream, "\"intr_regs\":", &fields->intr_regs, attr->intr_regs_mask);
    }
    put_wait(stream, sample);
    put_frames(stream, sample);
    if (sample->caller_missing)
        us_put(sink, "\"caller_missing\":true,");
    put_end(sink, sample->end);
    us_put_char(sink, '\n');
}

bool us_write_jsonl(struct us_pipeline *pipeline, struct us_jsonl_options options,
                    struct us_sink *sink, struct us_error *error)
{
    const char *events = us_pipeline_options(pipeline)->filter.events;
    struct writer writer = {
        .options = options,
        .lists_wakers = events && us_is_listed(events, US_WAKER_EVENT, strlen(US_WAKER_EVENT))};
    us_sink_open_memory(&writer.waker);
    for (struct us_pipeline *at = pipeline; at; at = us_pipeline_options(at)->joined)
        us_pipeline_keep_wakers(at);
    struct us_stream stream = {.pipeline = pipeline,
                               .sink = sink,
                               .options = &writer,
                               .put_sample = put_sample,
                               .render = render_frame};
    struct us_names_options naming = us_names_wanted(pipeline, options.lines);
    naming.inlines &= options.lines;
    bool written = us_stream_run(&stream, naming, error);
    us_sink_discard(&writer.waker);
    return written;
}
