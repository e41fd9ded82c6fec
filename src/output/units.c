#include "output/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

uint64_t us_time_of_day(const struct us_recording *recording, uint64_t time)
{
    if (recording->wall_offset)
        return time + recording->wall_offset;
    uint64_t before_end = recording->last_time > time ? recording->last_time - time : 0;
    return recording->written > before_end ? recording->written - before_end : 0;
}

char *us_format_date(char text[US_DATE_SIZE], uint64_t time_of_day)
{
    struct tm local = {0};
    char zone[US_NUMBER_SIZE];
    localtime_r(&(time_t){(time_t)(time_of_day / 1000000000)}, &local);
    size_t length = strftime(text, US_DATE_SIZE, "%F %T", &local);
    strftime(zone, sizeof zone, "%Z", &local);
    snprintf(text + length, US_DATE_SIZE - length, ".%03u %s",
             (unsigned)(time_of_day / 1000000 % 1000), zone);
    return text;
}

char *us_format_cost(char text[US_NUMBER_SIZE], double cost, bool nanoseconds)
{
    static const char *const times[] = {" ns", " us", " ms", " s"};
    static const char *const counts[] = {"", " k", " M", " G", " T", " P", " E"};
    size_t last = (nanoseconds ? US_COUNT_OF(times) : US_COUNT_OF(counts)) - 1;
    size_t unit = 0;
    for (; fabs(cost) >= 999.5 && unit < last; unit++)
        cost /= 1000;
    int decimals = unit == 0 || fabs(cost) >= 99.95 ? 0 : fabs(cost) >= 9.995 ? 1 : 2;
    const char *suffix = nanoseconds ? times[unit] : counts[unit];
    snprintf(text, US_NUMBER_SIZE, "%.*f%s", decimals, cost, cost == 0 ? "" : suffix);
    return text;
}

char *us_format_count(char text[US_NUMBER_SIZE], uint64_t count)
{
    char digits[US_NUMBER_SIZE];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    char *at = text;
    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *at++ = ',';
        *at++ = digits[i];
    }
    *at = '\0';
    return text;
}

char *us_format_change(char text[US_NUMBER_SIZE], double change, bool nanoseconds)
{
    char cost[US_NUMBER_SIZE];
    snprintf(text, US_NUMBER_SIZE, "%s%.30s", change > 0 ? "+" : "",
             us_format_cost(cost, change, nanoseconds));
    return text;
}

char *us_format_growth(char text[US_NUMBER_SIZE], double before, double after)
{
    double growth = us_percent(after - before, before);
    if (before == after)
        snprintf(text, US_NUMBER_SIZE, "0.0%%");
    else if (before == 0 || after == 0)
        snprintf(text, US_NUMBER_SIZE, "%s", before == 0 ? "new" : "gone");
    else
        snprintf(text, US_NUMBER_SIZE, "%+.*f%%", growth < 999.95 ? 1 : 0, growth);
    return text;
}

const char *us_short_path(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash && slash[1] ? slash + 1 : path;
}
