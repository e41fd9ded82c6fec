/* What a live recording says about itself. */
#ifndef US_RECORD_HEADER_H
#define US_RECORD_HEADER_H

#include "record/counters.h"
#include "source/recording.h"

/* The architecture, kernel, host, processor and command line. */
bool us_describe_machine(struct us_recording *recording, struct us_error *error);
/* The events with their ids. `tracing` is where tracefs is mounted. */
bool us_describe_events(struct us_recording *recording, const struct us_plan *plan,
                        const struct us_target *target, const struct us_counters *counters,
                        const char *tracing, struct us_error *error);

#endif
