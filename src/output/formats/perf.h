/* Writes a recording as perf.data, with finished call chains in place of stack dumps. */
#ifndef US_OUTPUT_FORMATS_PERF_H
#define US_OUTPUT_FORMATS_PERF_H

#include "perfdata/write/writer.h"
#include "pipeline/pipeline.h"

/* Takes every remaining step of `pipeline`. A `path` of "-" is standard output. */
bool us_write_perf(struct us_pipeline *pipeline, const char *path, struct us_error *error);
/* The same into a file that is open. `file` needs no edit_attr. */
bool us_write_perf_to(struct us_pipeline *pipeline, struct us_writer_options file,
                      struct us_error *error);

#endif
