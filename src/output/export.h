/* A whole profile to a file, in any format: what the program and the library both offer. */
#ifndef US_OUTPUT_EXPORT_H
#define US_OUTPUT_EXPORT_H

#include "output/flame/flame.h"
#include "output/formats/jsonl.h"
#include "profile/tally.h"

/* The public header repeats these numbers. */
enum us_format {
    US_FORMAT_JSONL,
    US_FORMAT_FOLDED,
    US_FORMAT_PPROF,
    US_FORMAT_PERF,
    US_FORMAT_FLAME_PAGE,
    US_FORMAT_FLAME_SVG,
    US_FORMAT_FIREFOX,
    US_FORMAT_PERFETTO,
    US_FORMAT_FOLDED_COUNTS,
    US_FORMAT_OTLP,
    US_FORMAT_OTLP_1_9,
    US_FORMAT_COUNT
};

struct us_export_options {
    enum us_format format;
    const char *path; /* "-" is standard output */
    struct us_jsonl_options jsonl;
    struct us_flame_options flame;
    /* Called with the totals of a format that shows one event. May be null. */
    void (*tallied)(const void *context, const struct us_tally *tally);
    const void *context;
};

/* Takes the pipelines that are joined to `pipeline` too. A name that ends in .gz compresses the
 * formats for the Firefox Profiler and Perfetto. */
bool us_export(struct us_pipeline *pipeline, const struct us_export_options *options,
               struct us_error *error);

#endif
