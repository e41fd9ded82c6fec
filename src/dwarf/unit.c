/* The headers of units, and finding the unit at an offset. */
#include "dwarf/reader.h"

struct us_cursor us_unit_cursor(const struct us_unit *unit, uint64_t offset)
{
    struct us_cursor cursor = us_debug_cursor(unit->file, US_DEBUG_INFO, 0);
    cursor.size = (size_t)unit->end;
    us_cursor_seek(&cursor, offset);
    return cursor;
}

static bool read_header(struct us_unit *unit)
{
    struct us_cursor cursor = us_debug_cursor(unit->file, US_DEBUG_INFO, unit->offset);
    uint8_t offset_size = us_dwarf_enter(&cursor), address_size = 0, type = DW_UT_compile;
    uint16_t version = us_read_u16(&cursor);
    if (version == 5) {
        type = us_read_u8(&cursor);
        address_size = us_read_u8(&cursor);
    }
    uint64_t abbreviations = us_read_sized(&cursor, offset_size);
    if (version < 5)
        address_size = us_read_u8(&cursor);
    if (type == DW_UT_skeleton || type == DW_UT_split_compile)
        unit->dwo_id = us_read_u64(&cursor);
    else if (type == DW_UT_type || type == DW_UT_split_type)
        us_cursor_skip(&cursor, 8U + offset_size);
    if (cursor.failed || version < 2 || version > 5 || (address_size != 4 && address_size != 8))
        return false;
    unit->encoding = (struct us_encoding){(uint8_t)version, address_size, offset_size};
    unit->root_offset = cursor.offset;
    unit->end = cursor.size;
    unit->abbreviations = us_abbreviations_at(unit, abbreviations);
    return unit->abbreviations;
}

static bool read_root(struct us_unit *unit)
{
    const struct us_entry *root = &unit->root;
    if (!us_entry_at(unit, unit->root_offset, &unit->root))
        return false;
    if (us_entry_has(root, US_AT_DWO_ID))
        unit->dwo_id = root->values[US_AT_DWO_ID].number;
    if (!unit->file->is_split) {
        unit->str_offsets_base = us_entry_number(root, US_AT_STR_OFFSETS_BASE);
        unit->rnglists_base = us_entry_number(root, US_AT_RNGLISTS_BASE);
        if (us_entry_has(root, US_AT_LOW_PC))
            unit->base_address = us_value_address(unit, root->values[US_AT_LOW_PC]);
    } else if (unit->encoding.version == 5) {
        /* A split unit's tables start right after their headers. */
        unit->str_offsets_base = unit->encoding.offset_size == 8 ? 16 : 8;
        unit->rnglists_base = unit->str_offsets_base + 4;
    }
    return true;
}

struct us_unit *us_unit_at(struct us_debug_file *file, uint64_t offset)
{
    struct us_dwarf *dwarf = file->dwarf;
    uint32_t *number = us_map_at(&dwarf->unit_numbers, (uintptr_t)file, offset);
    if (number && *number != US_NONE)
        return dwarf->units.items[*number];
    struct us_unit *unit = us_arena_alloc(&dwarf->arena, sizeof *unit);
    if (!number || !unit || !us_vec_push(&dwarf->units, NULL)) {
        us_no_memory(dwarf->diagnostics);
        return NULL;
    }
    *number = (uint32_t)dwarf->units.count - 1;
    *unit = (struct us_unit){.file = file, .offset = offset, .skeleton = unit};
    if (read_header(unit) && read_root(unit))
        return dwarf->units.items[*number] = unit;
    us_dwarf_damaged(dwarf);
    return NULL;
}

uint64_t us_unit_end(struct us_debug_file *file, size_t index)
{
    while (file->unit_ends.count <= index) {
        size_t count = file->unit_ends.count;
        struct us_cursor cursor =
            us_debug_cursor(file, US_DEBUG_INFO, count ? file->unit_ends.items[count - 1] : 0);
        if (!us_cursor_left(&cursor))
            return 0;
        us_dwarf_enter(&cursor);
        if (cursor.failed || !us_cursor_left(&cursor))
            return us_dwarf_damaged(file->dwarf);
        if (!us_vec_push(&file->unit_ends, cursor.size))
            return us_no_memory(file->dwarf->diagnostics);
    }
    return file->unit_ends.items[index];
}

static struct us_unit *unit_around(struct us_debug_file *file, uint64_t offset)
{
    if (!file)
        return NULL;
    while (!file->unit_ends.count || file->unit_ends.items[file->unit_ends.count - 1] <= offset)
        if (!us_unit_end(file, file->unit_ends.count))
            return NULL;
    size_t low = 0, high = file->unit_ends.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (file->unit_ends.items[middle] <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return us_unit_at(file, low ? file->unit_ends.items[low - 1] : 0);
}

struct us_unit *us_unit_follow(struct us_unit *unit, struct us_value reference, uint64_t *offset)
{
    *offset = reference.number;
    switch (reference.form) {
    case DW_FORM_ref1:
    case DW_FORM_ref2:
    case DW_FORM_ref4:
    case DW_FORM_ref8:
    case DW_FORM_ref_udata:
        *offset += unit->offset;
        return unit;
    case DW_FORM_ref_addr:
        return *offset >= unit->offset && *offset < unit->end ? unit
                                                              : unit_around(unit->file, *offset);
    case DW_FORM_ref_sup4:
    case DW_FORM_ref_sup8:
    case DW_FORM_GNU_ref_alt:
        return unit_around(us_dwarf_supplement(unit->file->dwarf), *offset);
    default:
        return NULL;
    }
}

void us_unit_free(struct us_unit *unit)
{
    if (!unit)
        return;
    us_vec_free(&unit->function_ranges);
    us_vec_free(&unit->call_ranges);
    us_vec_free(&unit->functions);
    us_vec_free(&unit->calls);
    us_vec_free(&unit->lines.folders);
    us_vec_free(&unit->lines.files);
    us_vec_free(&unit->lines.rows);
}
