/* One line for each distinct stack: "thread;outer;inner weight". */
#ifndef US_OUTPUT_FOLDED_H
#define US_OUTPUT_FOLDED_H

#include "output/sink.h"
#include "profile/tally.h"

bool us_write_folded(const struct us_tally *tally, struct us_sink *sink, struct us_error *error);

#endif
