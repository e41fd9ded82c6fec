/* Finds a site's entry in .ARM.exidx. */
#include "unwind/sources.h"

enum { ENTRY_SIZE = 8, CANNOT_UNWIND = 1 };

static struct us_cursor index_at(const struct us_module *module, size_t offset)
{
    struct us_cursor cursor = us_cursor_over(module->exidx.bytes, module->arch->big_endian);
    us_cursor_seek(&cursor, offset);
    return cursor;
}

/* Where the 31-bit relative pointer at `offset` in the index points. */
static uint32_t pointer_at(const struct us_module *module, size_t offset)
{
    struct us_cursor cursor = index_at(module, offset);
    return (uint32_t)(module->exidx.address + offset +
                      (uint64_t)us_sign_extend(us_read_u32(&cursor), 31));
}

/* How many entries start at or below `address`. */
static size_t entries_up_to(const struct us_module *module, uint64_t address)
{
    size_t low = 0;
    size_t high = module->exidx.bytes.size / ENTRY_SIZE;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if ((pointer_at(module, middle * ENTRY_SIZE) & ~1U) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool us_exidx_bounds(const struct us_module *module, uint64_t address, struct us_function *bounds)
{
    size_t count = entries_up_to(module, address);
    if (count == 0 || count == module->exidx.bytes.size / ENTRY_SIZE)
        return false;
    uint64_t start = pointer_at(module, (count - 1) * ENTRY_SIZE) & ~1U;
    uint64_t end = pointer_at(module, count * ENTRY_SIZE) & ~1U;
    *bounds = (struct us_function){.start = start, .size = end - start};
    return end > start;
}

enum us_found us_exidx_rule(struct us_module *module, struct us_site site, struct us_rule *rule)
{
    uint64_t address = site.address - !site.exact;
    const struct us_segment *code = us_module_segment(module, address);
    size_t count = entries_up_to(module, address);
    if (count == 0 || !module->arch->exidx_rule || !code || !code->executable)
        return US_NOT_COVERED;

    size_t offset = count * ENTRY_SIZE - 4;
    struct us_cursor entry = index_at(module, offset);
    struct us_cursor peek = entry;
    uint32_t word = us_read_u32(&peek);
    if (word == CANNOT_UNWIND)
        return US_NOT_COVERED;
    bool is_inline = word >> 31;
    if (!is_inline) {
        uint64_t table = pointer_at(module, offset);
        const struct us_segment *segment = us_module_segment(module, table);
        if (!segment)
            return US_MALFORMED;
        entry = us_cursor_over(segment->bytes, module->arch->big_endian);
        us_cursor_seek(&entry, table - segment->address);
    }

    enum us_exidx_result result = module->arch->exidx_rule(module->arch, entry, is_inline, rule);
    if (result == US_EXIDX_MALFORMED)
        return US_MALFORMED;
    /* A function that has made a call has lost its link register: the entry is a neighbour's. */
    if (result == US_EXIDX_REFUSED || (!site.exact && rule->pc.kind == US_PLACE_REG))
        return US_NOT_COVERED;
    return US_FOUND;
}
