#ifndef US_SESSION_OPEN_H
#define US_SESSION_OPEN_H

#include "archive/unpack.h"
#include "pipeline/pipeline.h"

/* A profile of the file at `path`, or of `bundle` if us_bundle_open() made one of it. Closing the
 * bundle is a job for options->cleanup, which runs after a failure too. For `map_file` see
 * us_reader_options. */
struct us_pipeline *us_pipeline_open(const char *path, const struct us_bundle *bundle,
                                     bool map_file, const struct us_pipeline_options *options,
                                     struct us_error *error);

#endif
