#include "object/kallsyms.h"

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

bool us_kallsyms_load(struct us_kallsyms *kallsyms, struct us_bytes text)
{
    if (text.size > UINT32_MAX)
        text.size = UINT32_MAX;
    *kallsyms = (struct us_kallsyms){.text = text};
    if (!us_vec_reserve(&kallsyms->ranges, text.size / TYPICAL_LINE))
        return false;
    struct us_cursor cursor = us_cursor_over(text, false);
    for (struct us_text line; us_text_line(&cursor, &line);) {
        uint64_t address;
        if (!us_text_hex(&line, &address) || line.end - line.at < 3 || !us_is_blank(line.at[1])) {
            kallsyms->unreadable++;
        } else if (!address) {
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
