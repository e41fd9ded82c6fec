#include "source/time_range.h"

#include <ctype.h>
#include <time.h>

#define SECOND UINT64_C(1000000000)
#define WHOLE (100 * SECOND) /* a percentage is read as if it were seconds */

struct point {
    enum { OPEN, ABSOLUTE, FROM_START, FROM_END, PERCENT, TIME_OF_DAY } kind;
    uint64_t value; /* with TIME_OF_DAY, the nanoseconds after `clock` */
    struct tm clock;
    bool dated;
};

struct span {
    struct point start, stop;
};

struct spans {
    struct span items[US_MAX_TIME_RANGES];
    size_t count;
};

void us_extent_widen(struct us_extent *extent, const struct us_recording *recording)
{
    if (!recording->first_time)
        return;
    if (!extent->first)
        extent->wall_offset = recording->wall_offset;
    uint64_t shift = extent->wall_offset && recording->wall_offset
                         ? recording->wall_offset - extent->wall_offset
                         : 0;
    uint64_t first = recording->first_time + shift, last = recording->last_time + shift;
    /* It is from before the clock of the extent started. */
    if ((int64_t)first <= 0) {
        extent->first -= shift;
        extent->last -= shift;
        extent->wall_offset = recording->wall_offset;
        first -= shift;
        last -= shift;
    }
    extent->first = extent->first && extent->first < first ? extent->first : first;
    extent->last = extent->last > last ? extent->last : last;
}

static bool take(const char **at, const char *text)
{
    bool found = strncmp(*at, text, strlen(text)) == 0;
    *at += found ? strlen(text) : 0;
    return found;
}

/* In billionths. Exact, where a double would lose nanoseconds. */
static bool take_decimal(const char **at, uint64_t *value)
{
    if (!isdigit((unsigned char)(*at)[**at == '.']))
        return false;
    char *end;
    unsigned long long whole = strtoull(*at, &end, 10);
    if (whole >= UINT64_MAX / SECOND)
        return false;
    *value = whole * SECOND;
    if (*end == '.')
        for (uint64_t unit = SECOND / 10; isdigit((unsigned char)*++end); unit /= 10)
            *value += unit * (uint64_t)(*end - '0');
    *at = end;
    return true;
}

static bool take_unit(const char **at, uint64_t *time)
{
    static const struct {
        const char *name;
        uint64_t times, over;
    } units[] = {{"ns", 1, SECOND}, {"us", 1, 1000000}, {"ms", 1, 1000}, {"s", 1, 1},
                 {"min", 60, 1},    {"m", 60, 1},       {"h", 3600, 1}};
    for (size_t i = 0; i < US_COUNT_OF(units); i++)
        if (take(at, units[i].name))
            return !__builtin_mul_overflow(*time / units[i].over, units[i].times, time);
    return true;
}

bool us_time_parse_length(const char *text, uint64_t *nanoseconds)
{
    return take_decimal(&text, nanoseconds) && take_unit(&text, nanoseconds) && !*text;
}

static bool take_time_of_day(const char **at, struct point *point)
{
    static const char *const forms[] = {"%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M", "%H:%M"};
    for (size_t i = 0; i < US_COUNT_OF(forms); i++) {
        struct point found = {.kind = TIME_OF_DAY, .dated = forms[i][1] == 'Y'};
        const char *end = strptime(*at, forms[i], &found.clock);
        if (!end || (take(&end, ":") && !take_decimal(&end, &found.value)) ||
            found.value >= 60 * SECOND)
            continue;
        *point = found;
        *at = end;
        return true;
    }
    return false;
}

static bool take_point(const char **at, struct point *point)
{
    *point = (struct point){.kind = OPEN};
    if (!**at || **at == ',' || **at == ' ' || take_time_of_day(at, point))
        return true;
    point->kind = take(at, "+") ? FROM_START : take(at, "-") ? FROM_END : ABSOLUTE;
    if (!take_decimal(at, &point->value))
        return false;
    if (point->kind != ABSOLUTE)
        return take_unit(at, &point->value);
    if (!take(at, "%"))
        return true;
    point->kind = PERCENT;
    return point->value <= WHOLE;
}

/* perf's "10%/3": the third tenth. */
static bool take_slice(const char **at, struct span *span)
{
    uint64_t number, size = span->start.value;
    if (!take_decimal(at, &number) || number % SECOND || !size || !number ||
        number / SECOND > WHOLE / size)
        return false;
    span->stop = (struct point){.kind = PERCENT, .value = size * (number / SECOND)};
    span->start.value = span->stop.value - size;
    return true;
}

static bool take_span(const char **at, struct span *span)
{
    span->stop = (struct point){.kind = OPEN};
    if (!take_point(at, &span->start))
        return false;
    if (span->start.kind == PERCENT) {
        if (take(at, "/"))
            return take_slice(at, span);
        if (take(at, "-"))
            return take_point(at, &span->stop) && span->stop.kind == PERCENT;
        if (!**at) /* as in perf, the first slice */
            return take_slice(&(const char *){"1"}, span);
    }
    if (!take(at, ","))
        return true;
    *at += strspn(*at, " ") * (**at == ' ' && !strchr(*at, ','));
    return take_point(at, &span->stop);
}

static bool runs_backwards(const struct span *span)
{
    if (span->start.kind != span->stop.kind || span->start.kind == TIME_OF_DAY)
        return false;
    return span->start.kind == FROM_END ? span->start.value < span->stop.value
                                        : span->start.value > span->stop.value;
}

static bool parse(const char *text, struct spans *spans, struct us_error *error)
{
    const char *at = text + strspn(text, " ");
    spans->count = 0;
    do {
        if (spans->count == US_MAX_TIME_RANGES)
            return us_fail(error, US_ERROR_USAGE, "--time takes at most %d ranges",
                           US_MAX_TIME_RANGES);
        struct span *span = &spans->items[spans->count++];
        /* perf parts percentages with commas, and other ranges with spaces. */
        if (!take_span(&at, span) || runs_backwards(span) ||
            (*at && *at != ' ' && !(span->stop.kind == PERCENT && take(&at, ","))))
            return us_fail(error, US_ERROR_USAGE,
                           "'%s' is not a time range: give START,STOP as `script` shows them "
                           "(12.5,14), from the start (+0.1s,+300ms), by the clock "
                           "(14:03:05,14:03:20) or in percent (10%%-30%%)",
                           text);
        at += strspn(at, " ");
    } while (*at);
    return true;
}

bool us_time_check(const char *text, bool *needs_extent, struct us_error *error)
{
    struct spans spans;
    *needs_extent = false;
    if (!parse(text, &spans, error))
        return false;
    for (size_t i = 0; i < spans.count; i++)
        *needs_extent |=
            spans.items[i].start.kind > ABSOLUTE || spans.items[i].stop.kind > ABSOLUTE;
    return true;
}

/* In nanoseconds since the epoch. Without a date, the time is on the day of `anchor` plus `days`.
 */
static uint64_t wall_time(const struct point *point, uint64_t anchor, int days)
{
    struct tm clock = point->clock, day = {0};
    if (!point->dated && localtime_r(&(time_t){(time_t)(anchor / SECOND)}, &day)) {
        clock.tm_year = day.tm_year;
        clock.tm_mon = day.tm_mon;
        clock.tm_mday = day.tm_mday + days;
    }
    clock.tm_isdst = -1;
    time_t seconds = mktime(&clock);
    return seconds < 0 ? 0 : (uint64_t)seconds * SECOND + point->value;
}

/* The first such time after `anchor`, unless it lies past `limit` and the one before is nearer. */
static uint64_t time_of_day(const struct point *point, uint64_t anchor, uint64_t limit)
{
    int days = wall_time(point, anchor, 0) < anchor;
    uint64_t after = wall_time(point, anchor, days), before = wall_time(point, anchor, days - 1);
    return after > limit && anchor - before < after - limit ? before : after;
}

/* `start` is that of the range when the point is its stop, and otherwise zero. */
static uint64_t place(const struct point *point, const struct us_extent *extent, uint64_t start)
{
    uint64_t length = extent->last - extent->first, offset = extent->wall_offset, time;
    switch (point->kind) {
    case FROM_START:
        return __builtin_add_overflow(extent->first, point->value, &time) ? UINT64_MAX : time;
    case FROM_END:
        return point->value < extent->last ? extent->last - point->value : 0;
    case PERCENT:
        return extent->first + (uint64_t)((double)length * (double)point->value / (double)WHOLE);
    case TIME_OF_DAY:
        time = start ? time_of_day(point, start + offset, UINT64_MAX)
                     : time_of_day(point, extent->first + offset,
                                   extent->open_ended ? extent->first + offset
                                                      : extent->last + offset);
        return time > offset ? time - offset : 0;
    default:
        return point->value;
    }
}

static bool can_place(const struct point *point, const struct us_extent *extent, const char *name,
                      struct us_error *error)
{
    if (point->kind == TIME_OF_DAY && !extent->wall_offset)
        return us_fail(error, US_ERROR_USAGE,
                       "%s does not tell the time of day, which perf records only with -k mono; "
                       "give --time from the start, as in +1s,+2s",
                       name);
    if ((point->kind == PERCENT || point->kind == FROM_END) && extent->open_ended)
        return us_fail(error, US_ERROR_USAGE,
                       "--time counts from the end, which is not known of %s until it has been "
                       "read; save it to a file first",
                       name);
    return true;
}

static struct us_time_range range_of(const struct span *span, const struct us_extent *extent)
{
    struct us_time_range range = {place(&span->start, extent, 0), UINT64_MAX};
    if (span->start.kind == PERCENT && !span->start.value)
        range.first = 0;
    if (span->stop.kind == OPEN || (span->stop.kind == PERCENT && span->stop.value == WHOLE))
        return range;
    range.last = place(&span->stop, extent, span->start.kind == TIME_OF_DAY ? range.first : 0);
    /* So that no sample is in two neighbouring slices. */
    range.last -= span->stop.kind == PERCENT && range.last;
    return range;
}

static int by_start(const void *left, const void *right)
{
    uint64_t first = ((const struct us_time_range *)left)->first;
    uint64_t second = ((const struct us_time_range *)right)->first;
    return (first > second) - (first < second);
}

/* From the extent's clock to the recording's. A time before that clock started becomes zero. */
static uint64_t on_own_clock(const struct point *point, uint64_t time, uint64_t shift)
{
    if (point->kind <= ABSOLUTE || !time || time > INT64_MAX)
        return time;
    return (int64_t)(time + shift) < 0 ? 0 : time + shift;
}

bool us_time_resolve(const char *text, const struct us_extent *extent,
                     const struct us_recording *recording, struct us_time_ranges *ranges,
                     struct us_error *error)
{
    const char *name = recording->name;
    uint64_t shift = extent->wall_offset - recording->wall_offset;
    struct spans spans;
    if (!parse(text, &spans, error))
        return false;
    struct us_time_range *items = ranges->items;
    for (size_t i = 0; i < spans.count; i++) {
        if (!can_place(&spans.items[i].start, extent, name, error) ||
            !can_place(&spans.items[i].stop, extent, name, error))
            return false;
        items[i] = range_of(&spans.items[i], extent);
        items[i].first = on_own_clock(&spans.items[i].start, items[i].first, shift);
        items[i].last = on_own_clock(&spans.items[i].stop, items[i].last, shift);
    }
    qsort(items, spans.count, sizeof *items, by_start);
    ranges->count = 1;
    for (size_t i = 1; i < spans.count; i++) {
        struct us_time_range *last = &items[ranges->count - 1];
        if (items[i].first - 1 > last->last && items[i].first)
            items[ranges->count++] = items[i];
        else if (items[i].last > last->last)
            last->last = items[i].last;
    }
    return true;
}
