/* A tracepoint's fields, for `script` and for jsonl. */
#ifndef US_OUTPUT_FORMATS_PAYLOAD_H
#define US_OUTPUT_FORMATS_PAYLOAD_H

#include "output/formats/stream.h"
#include "output/formats/trace_printer.h"

/* Set `watch`, leave the rest zero. */
struct us_payloads {
    void (*watch)(const struct us_recording *recording, const struct us_event *event);

    struct us_stream *stream;
    const struct us_sample *sample;
    const struct us_recording *recording; /* that the rest is about */
    struct us_trace_printer *printer;
    US_VEC(const struct us_region *) kernel_code; /* that samples were taken in */
    bool warned;
};

/* As perf prints it; where libtraceevent cannot, as name=value. */
void us_put_payload(struct us_payloads *payloads, struct us_stream *stream,
                    const struct us_sample *sample);
void us_payloads_free(struct us_payloads *payloads);

/* A JSON object. A field that the sample is too short for is null. */
void us_put_payload_json(struct us_sink *sink, const struct us_sample *sample);

#endif
