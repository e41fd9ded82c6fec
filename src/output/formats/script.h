/* The text of `perf script`, in perf 6.1's dialect. */
#ifndef US_OUTPUT_FORMATS_SCRIPT_H
#define US_OUTPUT_FORMATS_SCRIPT_H

#include "analysis/places.h"
#include "pipeline/pipeline.h"
#include "sys/sink.h"

enum us_field {
    US_FIELD_COMM = 1 << 0,
    US_FIELD_PID = 1 << 1,
    US_FIELD_TID = 1 << 2,
    US_FIELD_CPU = 1 << 3,
    US_FIELD_MISC = 1 << 4,
    US_FIELD_TIME = 1 << 5,
    US_FIELD_PERIOD = 1 << 6,
    US_FIELD_EVENT = 1 << 7,
    US_FIELD_TRACE = 1 << 8,
    US_FIELD_ADDR = 1 << 9,
    US_FIELD_WEIGHT = 1 << 10,
    US_FIELD_IP = 1 << 11,
    US_FIELD_SYM = 1 << 12,
    US_FIELD_SYMOFF = 1 << 13,
    US_FIELD_DSO = 1 << 14,
    US_FIELD_SRCLINE = 1 << 15,
    US_FIELD_IREGS = 1 << 16,
    US_FIELD_UREGS = 1 << 17,
    US_FIELD_BRSTACK = 1 << 18,
    US_FIELD_PHYS_ADDR = 1 << 19,
};

struct us_script_options {
    unsigned added, removed; /* enum us_field, against the defaults */
    unsigned max_stack;      /* zero for no limit */
    struct us_places places; /* of the innermost frame */
    bool nanoseconds, relative_times, header, hide_stacks;
    /* As in us_trace_hooks. */
    void (*watch)(const struct us_recording *recording, const struct us_event *event);
};

/* Applies one -F list: "comm,tid" replaces the fields, "+pid,-dso" changes them. */
bool us_script_choose_fields(struct us_script_options *options, const char *list,
                             struct us_error *error);

/* What --header starts with. */
void us_put_script_header(struct us_sink *sink, const struct us_recording *recording);

bool us_write_script(struct us_pipeline *pipeline, const struct us_script_options *options,
                     struct us_sink *sink, struct us_error *error);

#endif
