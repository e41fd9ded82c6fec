/* The Firefox Profiler's "processed" format. */
#ifndef US_OUTPUT_FORMATS_FIREFOX_H
#define US_OUTPUT_FORMATS_FIREFOX_H

#include "profile/tally.h"
#include "sys/sink.h"

/* Writes tally->event. Build the tally with lines and a timeline. */
bool us_write_firefox(const struct us_tally *tally, struct us_sink *sink, struct us_error *error);

#endif
