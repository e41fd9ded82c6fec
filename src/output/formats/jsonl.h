/* One JSON object for each sample; see docs/formats.md. */
#ifndef US_OUTPUT_FORMATS_JSONL_H
#define US_OUTPUT_FORMATS_JSONL_H

#include "pipeline/pipeline.h"
#include "sys/sink.h"

struct us_jsonl_options {
    bool lines, regs;
};

bool us_write_jsonl(struct us_pipeline *pipeline, struct us_jsonl_options options,
                    struct us_sink *sink, struct us_error *error);

#endif
