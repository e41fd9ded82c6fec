#ifndef US_SESSION_OPEN_H
#define US_SESSION_OPEN_H

#include "archive/unpack.h"
#include "perfdata/read/options.h"
#include "pipeline/pipeline.h"

/* A pipeline over the file that `reading` names, or over `bundle` if us_bundle_open() made one of
 * it. Closing the bundle is a job for options->cleanup, which runs after a failure too. */
struct us_pipeline *us_pipeline_open(struct us_reader_options reading,
                                     const struct us_bundle *bundle,
                                     const struct us_pipeline_options *options,
                                     struct us_error *error);

/* Skims a recording, and widens `extent` to hold its samples. A pipe cannot be read twice: it is
 * left alone, and makes the extent open-ended. */
bool us_survey(struct us_reader_options reading, const struct us_bundle *bundle,
               struct us_extent *extent, struct us_error *error);

#endif
