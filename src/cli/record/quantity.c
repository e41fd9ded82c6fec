#include "cli/record/quantity.h"

#include <ctype.h>

struct unit {
    const char *name;
    double scale;
};

/* The first of each list is for a bare number. */
static const struct unit times[] = {{"", 1e9},     {"ms", 1e6},    {"s", 1e9}, {"m", 60e9},
                                    {"h", 3600e9}, {"d", 86400e9}, {0}};
static const struct unit sizes[] = {
    {"", 1}, {"B", 1}, {"K", 0x1p10}, {"k", 0x1p10}, {"M", 0x1p20}, {"G", 0x1p30}, {0}};

static bool parse(const char *text, const struct unit *unit, double least, uint64_t *value)
{
    char *end;
    double number = strtod(text, &end);
    while (unit->name && strcmp(unit->name, end) != 0)
        unit++;
    number *= unit->scale;
    if (!(isdigit((unsigned char)*text) || *text == '.') || !(number >= least && number <= 1e18))
        return false;
    *value = (uint64_t)number;
    return true;
}

bool cli_parse_time(const char *text, uint64_t *nanoseconds)
{
    return parse(text, times + 1, 1e6, nanoseconds);
}

bool cli_parse_size(const char *text, uint64_t *bytes)
{
    return parse(text, sizes + 1, 1, bytes);
}

bool cli_flag_time(const struct cli_call *call, const char *name, uint64_t *nanoseconds)
{
    const char *text = cli_flag(call, name);
    if (!text || parse(text, times, 1e6, nanoseconds))
        return true;
    cli_usage_error(call, "--%s takes a time, such as 0.5, 10s, 5m or 1h, not '%s'", name, text);
    return false;
}

bool cli_flag_size(const struct cli_call *call, const char *name, uint64_t *bytes)
{
    const char *text = cli_flag(call, name);
    if (!text || parse(text, sizes, 1, bytes))
        return true;
    cli_usage_error(call, "--%s takes a size, such as 500K, 100M or 2G, not '%s'", name, text);
    return false;
}
