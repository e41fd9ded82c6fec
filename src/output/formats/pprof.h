/* pprof's profile.proto, compressed with gzip. */
#ifndef US_OUTPUT_FORMATS_PPROF_H
#define US_OUTPUT_FORMATS_PPROF_H

#include "profile/tally.h"
#include "sys/sink.h"

/* Writes the samples of tally->event. Build the tally with lines. The caller commits the sink. */
bool us_write_pprof(const struct us_tally *tally, struct us_sink *sink, struct us_error *error);

#endif
