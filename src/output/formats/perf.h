/* Writes a recording as perf.data, with finished call chains in place of stack dumps. */
#ifndef US_OUTPUT_FORMATS_PERF_H
#define US_OUTPUT_FORMATS_PERF_H

#include "pipeline/pipeline.h"

/* Takes every remaining step of `profile`. A `path` of "-" is standard output. */
bool us_write_perf(struct us_pipeline *pipeline, const char *path, struct us_error *error);

#endif
