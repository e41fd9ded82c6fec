/* The cost of tally->event as time passes, and its spikes. */
#ifndef US_OUTPUT_TEXT_TIMELINE_H
#define US_OUTPUT_TEXT_TIMELINE_H

#include "analysis/moments.h"
#include "output/text/terminal.h"

/* `quantum` is the nanoseconds in a row; zero chooses a round number. */
bool us_put_timeline(const struct us_moments *moments, uint64_t quantum,
                     const struct us_terminal *terminal, struct us_error *error);

#endif
