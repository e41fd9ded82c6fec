#include "output/formats/payload.h"

#include "output/escape.h"
#include "source/fields.h"

enum { MOST_KERNEL_REGIONS = 256 };

static const struct us_region *kernel_code_at(const struct us_payloads *payloads, uint64_t address)
{
    for (size_t i = 0; i < payloads->kernel_code.count; i++) {
        const struct us_region *region = payloads->kernel_code.items[i];
        if (address >= region->start && address < region->end)
            return region;
    }
    return NULL;
}

static void note_kernel_code(struct us_payloads *payloads, const struct us_sample *sample)
{
    const struct us_region *last = NULL;
    for (uint32_t i = 0; i < sample->kernel_count; last = sample->frames[i++].region) {
        const struct us_region *region = sample->frames[i].region;
        if (region && region != last && payloads->kernel_code.count < MOST_KERNEL_REGIONS &&
            !kernel_code_at(payloads, region->start))
            payloads->stream->out_of_memory |= !us_vec_push(&payloads->kernel_code, region);
    }
}

static const char *name_function(void *context, uint64_t *address)
{
    struct us_payloads *payloads = context;
    struct us_frame frame = {.ip = *address,
                             .region = kernel_code_at(payloads, *address),
                             .exact = true,
                             .kernel = true};
    const struct us_location *location =
        frame.region ? us_stream_locate(payloads->stream, &frame, payloads->sample->fields.time)
                     : NULL;
    if (!location)
        return NULL;
    *address -= location->symbol_offset;
    return us_location_physical(location)->function;
}

static void start_recording(struct us_payloads *payloads)
{
    struct us_pipeline *pipeline = payloads->stream->pipeline;
    us_payloads_free(payloads);
    payloads->recording = us_pipeline_recording(pipeline);
    payloads->printer = us_trace_printer_create(
        payloads->recording, (struct us_trace_hooks){name_function, payloads, payloads->watch});
    if (!payloads->printer && !payloads->warned)
        us_warn(&us_pipeline_options(pipeline)->store.warnings,
                "tracepoints are printed as name=value, since libtraceevent.so.1 is missing or "
                "unspool was built without it; for perf's wording, install libtraceevent");
    payloads->warned |= !payloads->printer;
}

static void put_plain(struct us_sink *sink, const struct us_sample *sample)
{
    for (size_t i = 0; i < sample->event->field_count; i++) {
        const struct us_event_field *field = &sample->event->fields[i];
        char value[US_FIELD_TEXT_SIZE];
        us_field_format(value, sample->event, field, &sample->fields);
        us_put_format(sink, "%s%s=", i ? " " : "", field->name);
        us_put_text(sink, value);
    }
}

void us_put_payload(struct us_payloads *payloads, struct us_stream *stream,
                    const struct us_sample *sample)
{
    payloads->stream = stream;
    payloads->sample = sample;
    if (payloads->recording != us_pipeline_recording(stream->pipeline))
        start_recording(payloads);
    note_kernel_code(payloads, sample);
    const char *text = payloads->printer
                           ? us_trace_print(payloads->printer, sample->event, &sample->fields)
                           : NULL;
    if (text)
        us_put_text(stream->sink, text);
    else
        put_plain(stream->sink, sample);
}

void us_payloads_free(struct us_payloads *payloads)
{
    us_trace_printer_destroy(payloads->printer);
    payloads->printer = NULL;
    us_vec_free(&payloads->kernel_code);
}

static void put_integer(struct us_sink *sink, uint64_t number, bool is_signed)
{
    bool negative = is_signed && number >> 63;
    us_put_bytes(sink, "-", negative);
    us_put_decimal(sink, negative ? -number : number);
}

static void put_value(struct us_sink *sink, const struct us_sample *sample,
                      const struct us_event_field *field)
{
    struct us_field_value value;
    if (!us_field_read(sample->event, field, &sample->fields, &value)) {
        us_put(sink, "null");
    } else if (field->kind == US_VALUE_NUMBER) {
        put_integer(sink, value.number, field->is_signed);
    } else if (field->kind == US_VALUE_ADDRESS) {
        us_put(sink, "\"0x");
        us_put_hex(sink, value.number, 0);
        us_put_char(sink, '"');
    } else if (field->kind == US_VALUE_TEXT) {
        char text[UINT16_MAX + 1]; /* no record is longer */
        size_t size = value.bytes.size < sizeof text ? value.bytes.size : sizeof text - 1;
        *(char *)mempcpy(text, size ? (const char *)value.bytes.data : "", size) = '\0';
        us_put_json(sink, text);
    } else {
        us_put_char(sink, '[');
        for (size_t i = 0; i < value.bytes.size / field->element_size; i++) {
            us_put_bytes(sink, ",", i != 0);
            put_integer(sink, us_field_element(sample->event, field, value.bytes, i),
                        field->is_signed);
        }
        us_put_char(sink, ']');
    }
}

void us_put_payload_json(struct us_sink *sink, const struct us_sample *sample)
{
    us_put_char(sink, '{');
    for (size_t i = 0; i < sample->event->field_count; i++) {
        us_put_bytes(sink, ",", i != 0);
        us_put_json(sink, sample->event->fields[i].name);
        us_put_char(sink, ':');
        put_value(sink, sample, &sample->event->fields[i]);
    }
    us_put_char(sink, '}');
}
