/* One line for each distinct stack: "thread;outer;inner weight". */
#ifndef US_OUTPUT_FORMATS_FOLDED_H
#define US_OUTPUT_FORMATS_FOLDED_H

#include "profile/tally.h"
#include "sys/sink.h"

bool us_write_folded(const struct us_tally *tally, struct us_sink *sink, struct us_error *error);
/* With the number of samples in place of their weight. */
bool us_write_folded_counts(const struct us_tally *tally, struct us_sink *sink,
                            struct us_error *error);

#endif
