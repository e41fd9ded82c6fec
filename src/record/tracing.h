/* The description of tracepoints, without which perf refuses a recording that has any. */
#ifndef US_RECORD_TRACING_H
#define US_RECORD_TRACING_H

#include "base/cursor.h"
#include "record/events.h"

/* The contents of the TRACING_DATA section, in trace-cmd's format, for the caller to free. Empty
 * when no event is a tracepoint. */
bool us_tracing_data(const char *tracing, const struct us_event_specs *specs, char **data,
                     size_t *size, struct us_error *error);

#endif
