/* Costs and paths as people read them. A function that fills `text` returns it. */
#ifndef US_OUTPUT_UNITS_H
#define US_OUTPUT_UNITS_H

#include "source/event_kind.h"

enum { US_NUMBER_SIZE = 32 };

/* How every view says that samples are missing from the end. */
#define US_CUT_SHORT_LABEL "[incomplete: the recording is cut short]"

/* A sample's time in nanoseconds since 1970. Where the recording does not tell, its last sample is
 * taken to be from when the file was written. Zero when that is unknown too. */
uint64_t us_time_of_day(const struct us_recording *recording, uint64_t time);
/* As "2027-01-15 14:03:05.250 CET", in the local zone. */
enum { US_DATE_SIZE = 64 };
char *us_format_date(char text[US_DATE_SIZE], uint64_t time_of_day);

/* Three significant digits and a unit: "12.3 ms" for nanoseconds, otherwise "12.3 M". */
char *us_format_cost(char text[US_NUMBER_SIZE], double cost, bool nanoseconds);
/* Exact, in groups of three: "1,234,567". */
char *us_format_count(char text[US_NUMBER_SIZE], uint64_t count);
/* With a sign: "+12.3 ms". */
char *us_format_change(char text[US_NUMBER_SIZE], double change, bool nanoseconds);
/* "+12.3%", "new" or "gone". */
char *us_format_growth(char text[US_NUMBER_SIZE], double before, double after);

/* What follows the last slash. */
const char *us_short_path(const char *path);

static inline double us_percent(double part, double whole)
{
    return whole > 0 ? 100 * part / whole : 0;
}

#endif
