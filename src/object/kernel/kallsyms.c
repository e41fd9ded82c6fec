#include "object/kernel/kallsyms.h"

enum { PAGE = 4096, TYPICAL_LINE = 36 };

/* A range's size is only this flag. */
enum { IN_MODULE = 1 };

static bool is_code(char type)
{
    return type == 't' || type == 'T' || type == 'w' || type == 'W';
}

/* Data counts too: it bounds the code, and on some CPUs it holds trampolines. */
static bool is_wanted(char type)
{
    return is_code(type) || type == 'd' || type == 'D' || type == 'b' || type == 'B';
}

/* Eight lower-case hexadecimal digits at once. */
static inline bool read_eight(const uint8_t *at, uint32_t *number)
{
    const uint64_t ones = 0x0101010101010101U;
    uint64_t bytes = us_load64(at, true);
    uint64_t values = (bytes & 15 * ones) + (bytes >> 6 & ones) * 9;
    uint64_t letters = (values + 6 * ones) >> 4 & ones;
    if (values & 16 * ones || values + '0' * ones + letters * ('a' - '0' - 10) != bytes)
        return false;
    values = (values | values >> 4) & 0x00ff00ff00ff00ffU;
    values = (values | values >> 8) & 0x0000ffff0000ffffU;
    *number = (uint32_t)(values | values >> 16);
    return true;
}

/* A line exactly as a 64-bit kernel prints it. There are a hundred thousand, for every profile. */
static inline bool read_plain_line(struct us_cursor *cursor, uint64_t *address,
                                   struct us_text *rest)
{
    enum { DIGITS = 16, TYPE = DIGITS + 1, NAME = TYPE + 2 };
    if (us_cursor_left(cursor) <= NAME)
        return false;
    const uint8_t *line = cursor->data + cursor->offset;
    uint32_t high = UINT32_MAX, low;
    if ((memcmp(line, "ffffffff", 8) != 0 && !read_eight(line, &high)) ||
        !read_eight(line + 8, &low) || line[DIGITS] != ' ' || line[TYPE] <= ' ' ||
        line[TYPE + 1] != ' ')
        return false;
    const uint8_t *end = memchr(line + NAME, '\n', us_cursor_left(cursor) - NAME);
    if (!end || end[-1] <= ' ')
        return false;
    *address = (uint64_t)high << 32 | low;
    *rest = (struct us_text){(const char *)line + TYPE, (const char *)end};
    cursor->offset += (size_t)(end - line) + 1;
    return true;
}

bool us_kallsyms_load(struct us_kallsyms *kallsyms, struct us_bytes text)
{
    *kallsyms = (struct us_kallsyms){.text = text};
    if (!us_vec_reserve(&kallsyms->ranges, text.size / TYPICAL_LINE))
        return false;
    struct us_cursor cursor = us_cursor_over(text, false);
    bool may_be_plain = text.size && !memchr(text.data, '\r', text.size);
    for (;;) {
        struct us_text line;
        uint64_t address;
        if (!may_be_plain || !read_plain_line(&cursor, &address, &line)) {
            if (!us_text_line(&cursor, &line))
                break;
            if (!us_text_hex(&line, &address) || line.end - line.at < 3 ||
                !us_is_blank(line.at[1])) {
                kallsyms->unreadable++;
                continue;
            }
        }
        if (!address) {
            kallsyms->hidden++;
        } else if (is_wanted(line.at[0]) && line.at[2] != '$') {
            struct us_range range = {address, line.end[-1] == ']' ? IN_MODULE : 0,
                                     (uint32_t)(line.at - (const char *)text.data)};
            if (!us_vec_push(&kallsyms->ranges, range)) {
                us_vec_free(&kallsyms->ranges);
                return false;
            }
        }
    }
    return us_ranges_sort(&kallsyms->ranges);
}

void us_kallsyms_free(struct us_kallsyms *kallsyms)
{
    us_vec_free(&kallsyms->ranges);
}

static struct us_kallsyms_entry entry_of(const struct us_kallsyms *kallsyms,
                                         const struct us_range *range)
{
    struct us_cursor cursor = us_cursor_over(kallsyms->text, false);
    us_cursor_seek(&cursor, range->item);
    struct us_text line = {"", ""};
    if (!us_text_line(&cursor, &line))
        return (struct us_kallsyms_entry){.name = line, .module = line};
    struct us_kallsyms_entry entry = {.address = range->start, .is_code = is_code(*line.at++)};
    us_text_skip_blanks(&line);
    entry.name.at = line.at;
    while (line.at < line.end && !us_is_blank(*line.at))
        line.at++;
    entry.name.end = line.at;
    us_text_skip_blanks(&line);
    bool in_module = line.end - line.at > 2 && line.at[0] == '[' && line.end[-1] == ']';
    entry.module = in_module ? (struct us_text){line.at + 1, line.end - 1}
                             : (struct us_text){line.end, line.end};
    return entry;
}

bool us_kallsyms_find(const struct us_kallsyms *kallsyms, uint64_t address,
                      struct us_kallsyms_entry *entry)
{
    size_t count = us_ranges_upto(&kallsyms->ranges, address);
    if (!count)
        return false;
    const struct us_range *range = &kallsyms->ranges.items[count - 1];
    /* The last symbol of the kernel or of the modules ends within two pages. */
    bool is_last = count == kallsyms->ranges.count || range[1].size != range->size;
    if (is_last && address / PAGE - range->start / PAGE >= 2)
        return false;
    *entry = entry_of(kallsyms, range);
    return true;
}

bool us_kallsyms_address(const struct us_kallsyms *kallsyms, const char *name, uint64_t *address)
{
    for (size_t i = 0; i < kallsyms->ranges.count; i++) {
        const struct us_range *range = &kallsyms->ranges.items[i];
        if (range->size != IN_MODULE && us_text_is(entry_of(kallsyms, range).name, name)) {
            *address = range->start;
            return true;
        }
    }
    return false;
}

bool us_kallsyms_module_start(const struct us_kallsyms *kallsyms, const char *module,
                              uint64_t *address)
{
    for (size_t i = 0; i < kallsyms->ranges.count; i++) {
        if (kallsyms->ranges.items[i].size != IN_MODULE)
            continue;
        struct us_kallsyms_entry entry = entry_of(kallsyms, &kallsyms->ranges.items[i]);
        if (entry.is_code && us_text_is(entry.module, module)) {
            *address = entry.address;
            return true;
        }
    }
    return false;
}
