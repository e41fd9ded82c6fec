/* A tracepoint's data in the words of its format, through libtraceevent. */
#ifndef US_OUTPUT_FORMATS_TRACE_PRINTER_H
#define US_OUTPUT_FORMATS_TRACE_PRINTER_H

#include "source/sample.h"

struct us_trace_hooks {
    /* The kernel's function at `*address`, which becomes its start; null when unknown. */
    const char *(*name_function)(void *context, uint64_t *address);
    void *context;
    /* The library trusts formats and data, and can crash on damaged ones. This is told the event
     * before each call into it, and null afterwards. */
    void (*watch)(const struct us_recording *recording, const struct us_event *event);
};

struct us_trace_printer;

/* Null when the library cannot be loaded, or memory runs out. */
struct us_trace_printer *us_trace_printer_create(const struct us_recording *recording,
                                                 struct us_trace_hooks hooks);
void us_trace_printer_destroy(struct us_trace_printer *printer);

/* Holds until the next call. Null when the library does not understand the format, as when the
 * kernel is newer than it, or when the data does not fit the format. */
const char *us_trace_print(struct us_trace_printer *printer, const struct us_event *event,
                           const struct us_sample_fields *sample);

#endif
