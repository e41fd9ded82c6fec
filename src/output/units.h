/* Costs as people read them. Each function returns `text`. */
#ifndef US_OUTPUT_UNITS_H
#define US_OUTPUT_UNITS_H

#include "perfdata/recording.h"

enum { US_NUMBER_SIZE = 32 };

/* True when the event's periods are nanoseconds. */
bool us_event_counts_time(const struct us_event *event);

/* Three significant digits and a unit: "12.3 ms" for nanoseconds, otherwise "12.3 M". */
char *us_format_cost(char text[US_NUMBER_SIZE], double cost, bool nanoseconds);
/* Exact, in groups of three: "1,234,567". */
char *us_format_count(char text[US_NUMBER_SIZE], uint64_t count);

static inline double us_percent(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

#endif
