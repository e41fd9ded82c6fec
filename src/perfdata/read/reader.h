/* Opens a perf.data file, directory or pipe. */
#ifndef US_PERFDATA_READ_READER_H
#define US_PERFDATA_READ_READER_H

#include "perfdata/read/options.h"
#include "source/recording.h"

struct us_source *us_reader_open(const struct us_reader_options *options, struct us_error *error);

#endif
