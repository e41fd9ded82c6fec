/* One JSON object for each sample; see docs/formats.md. */
#ifndef US_OUTPUT_JSONL_H
#define US_OUTPUT_JSONL_H

#include "output/sink.h"
#include "profile/profile.h"

struct us_jsonl_options {
    bool lines, regs;
};

bool us_write_jsonl(struct us_profile *profile, struct us_jsonl_options options,
                    struct us_sink *sink, struct us_error *error);

#endif
