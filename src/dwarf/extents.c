/* The addresses that an entry covers. */
#include "dwarf/reader.h"

struct extents {
    const struct us_unit *unit;
    us_ranges *ranges;
    uint32_t item;
    uint64_t base;
    bool base_discarded, out_of_memory;
};

static uint64_t highest_address(unsigned address_size)
{
    return address_size == 8 ? UINT64_MAX : UINT32_MAX;
}

bool us_is_discarded(uint64_t address, unsigned address_size)
{
    return address <= 1 || address >= highest_address(address_size) - 1;
}

const struct us_range *us_first_claim(const us_ranges *ranges, uint64_t address)
{
    const struct us_range *last = us_ranges_find(ranges, address);
    if (!last)
        return NULL;
    const struct us_range *first = &ranges->items[us_ranges_upto(ranges, last->start - 1)];
    return first < last && address - first->start < first->size ? first : last;
}

static void add(struct extents *extents, uint64_t start, uint64_t end)
{
    if (end > start && !us_is_discarded(start, extents->unit->encoding.address_size) &&
        !us_vec_push(extents->ranges, us_range_of(start, end - start, extents->item)))
        extents->out_of_memory = true;
}

static void add_relative(struct extents *extents, uint64_t start, uint64_t end)
{
    if (!extents->base_discarded)
        add(extents, extents->base + start, extents->base + end);
}

static void set_base(struct extents *extents, uint64_t base)
{
    extents->base = base;
    extents->base_discarded = us_is_discarded(base, extents->unit->encoding.address_size);
}

/* Both readers take one element of a list, and return false at its end. */

static bool read_old_element(struct extents *extents, struct us_cursor *cursor)
{
    unsigned size = extents->unit->encoding.address_size;
    uint64_t start = us_read_sized(cursor, size), end = us_read_sized(cursor, size);
    if (start != highest_address(size))
        add_relative(extents, start, end);
    else if (end)
        set_base(extents, end);
    else /* LLVM goes back to absolute addresses in this way */
        extents->base = extents->base_discarded = false;
    return start || end;
}

static uint64_t read_address(const struct extents *extents, struct us_cursor *cursor, bool indexed)
{
    const struct us_unit *unit = extents->unit;
    return us_value_address(
        unit, us_form_read(unit->encoding, cursor, indexed ? DW_FORM_addrx : DW_FORM_addr));
}

static bool read_element(struct extents *extents, struct us_cursor *cursor)
{
    uint8_t kind = us_read_u8(cursor);
    uint64_t start;
    switch (kind) {
    case DW_RLE_base_addressx:
    case DW_RLE_base_address:
        set_base(extents, read_address(extents, cursor, kind == DW_RLE_base_addressx));
        return true;
    case DW_RLE_startx_endx:
    case DW_RLE_start_end:
        start = read_address(extents, cursor, kind == DW_RLE_startx_endx);
        add(extents, start, read_address(extents, cursor, kind == DW_RLE_startx_endx));
        return true;
    case DW_RLE_startx_length:
    case DW_RLE_start_length:
        start = read_address(extents, cursor, kind == DW_RLE_startx_length);
        add(extents, start, start + us_read_uleb(cursor));
        return true;
    case DW_RLE_offset_pair:
        start = us_read_uleb(cursor);
        add_relative(extents, start, us_read_uleb(cursor));
        return true;
    case DW_RLE_end_of_list:
        return false;
    default:
        us_cursor_fail(cursor);
        return false;
    }
}

static struct us_cursor list_of(const struct us_unit *unit, struct us_value value)
{
    const struct us_unit *skeleton = unit->skeleton;
    if (unit->encoding.version < 5) {
        uint64_t base = unit == skeleton ? 0 : us_entry_number(&skeleton->root, US_AT_RANGES_BASE);
        return us_debug_cursor(skeleton->file, US_DEBUG_RANGES, base + value.number);
    }
    if (value.form != DW_FORM_rnglistx)
        return us_debug_cursor(unit->file, US_DEBUG_RNGLISTS, value.number);
    unsigned size = unit->encoding.offset_size;
    struct us_cursor cursor =
        us_debug_cursor(unit->file, US_DEBUG_RNGLISTS, unit->rnglists_base + value.number * size);
    us_cursor_seek(&cursor, unit->rnglists_base + us_read_sized(&cursor, size));
    return cursor;
}

bool us_entry_extents(const struct us_unit *unit, const struct us_entry *entry, uint32_t item,
                      us_ranges *ranges)
{
    struct us_dwarf *dwarf = unit->file->dwarf;
    struct extents extents = {unit, ranges, item, .base = unit->skeleton->base_address};
    if (us_entry_has(entry, US_AT_RANGES)) {
        struct us_cursor cursor = list_of(unit, entry->values[US_AT_RANGES]);
        size_t start = cursor.offset;
        while (dwarf->budget && (unit->encoding.version < 5 ? read_old_element(&extents, &cursor)
                                                            : read_element(&extents, &cursor)))
            continue;
        if (cursor.failed || !us_dwarf_spend(dwarf, cursor.offset - start + 1))
            return us_dwarf_damaged(dwarf);
    } else if (us_entry_has(entry, US_AT_LOW_PC) && us_entry_has(entry, US_AT_HIGH_PC)) {
        uint64_t low = us_value_address(unit, entry->values[US_AT_LOW_PC]);
        struct us_value high = entry->values[US_AT_HIGH_PC];
        add(&extents, low,
            us_form_is_address(high.form) ? us_value_address(unit, high) : low + high.number);
    }
    return !extents.out_of_memory || us_no_memory(dwarf->diagnostics);
}
