/* How attribute values are encoded. */
#include "dwarf/reader.h"

uint8_t us_form_size(struct us_encoding encoding, uint64_t form)
{
    switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const:
        return 0;
    case DW_FORM_data1:
    case DW_FORM_flag:
    case DW_FORM_ref1:
    case DW_FORM_strx1:
    case DW_FORM_addrx1:
        return 1;
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2:
        return 2;
    case DW_FORM_strx3:
    case DW_FORM_addrx3:
        return 3;
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4:
        return 4;
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8:
        return 8;
    case DW_FORM_data16:
        return 16;
    case DW_FORM_addr:
        return encoding.address_size;
    case DW_FORM_ref_addr:
        return encoding.version == 2 ? encoding.address_size : encoding.offset_size;
    case DW_FORM_strp:
    case DW_FORM_line_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_sec_offset:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt:
        return encoding.offset_size;
    default:
        return US_VARIABLE_SIZE;
    }
}

static uint64_t read_fixed(struct us_cursor *cursor, unsigned size)
{
    if (size == 3) {
        uint64_t first = us_read_u16(cursor), last = us_read_u8(cursor);
        return cursor->big_endian ? first << 8 | last : last << 16 | first;
    }
    if (size && size <= 8)
        return us_read_sized(cursor, size);
    us_cursor_skip(cursor, size);
    return 0;
}

/* A string gives its offset; a block gives nothing. */
static uint64_t read_varying(struct us_cursor *cursor, uint64_t form)
{
    size_t offset = cursor->offset;
    switch (form) {
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index:
        return us_read_uleb(cursor);
    case DW_FORM_sdata:
        return (uint64_t)us_read_sleb(cursor);
    case DW_FORM_string:
        (void)us_read_string(cursor);
        return offset;
    case DW_FORM_block:
    case DW_FORM_exprloc:
        us_cursor_skip(cursor, us_read_uleb(cursor));
        return 0;
    case DW_FORM_block1:
        us_cursor_skip(cursor, us_read_u8(cursor));
        return 0;
    case DW_FORM_block2:
        us_cursor_skip(cursor, us_read_u16(cursor));
        return 0;
    case DW_FORM_block4:
        us_cursor_skip(cursor, us_read_u32(cursor));
        return 0;
    default:
        us_cursor_fail(cursor);
        return 0;
    }
}

struct us_value us_form_read(struct us_encoding encoding, struct us_cursor *cursor, uint64_t form)
{
    if (form == DW_FORM_indirect)
        form = us_read_uleb(cursor);
    uint8_t size = us_form_size(encoding, form);
    return (struct us_value){size == US_VARIABLE_SIZE ? read_varying(cursor, form)
                                                      : read_fixed(cursor, size),
                             (uint32_t)form};
}

static const char *string_in(struct us_debug_file *file, enum us_debug_section section,
                             uint64_t offset)
{
    if (!file)
        return NULL;
    struct us_cursor cursor = us_debug_cursor(file, section, offset);
    const char *text = us_read_string(&cursor);
    return cursor.failed ? NULL : text;
}

static const char *indexed_string(const struct us_unit *unit, uint64_t index)
{
    unsigned size = unit->encoding.offset_size;
    struct us_cursor cursor =
        us_debug_cursor(unit->file, US_DEBUG_STR_OFFSETS, unit->str_offsets_base + index * size);
    uint64_t offset = us_read_sized(&cursor, size);
    return cursor.failed ? NULL : string_in(unit->file, US_DEBUG_STR, offset);
}

const char *us_value_string(const struct us_unit *unit, struct us_value value,
                            enum us_debug_section inline_section)
{
    switch (value.form) {
    case DW_FORM_string:
        return string_in(unit->file, inline_section, value.number);
    case DW_FORM_strp:
        return string_in(unit->file, US_DEBUG_STR, value.number);
    case DW_FORM_line_strp:
        return string_in(unit->file, US_DEBUG_LINE_STR, value.number);
    case DW_FORM_strp_sup:
    case DW_FORM_GNU_strp_alt:
        return string_in(us_dwarf_supplement(unit->file->dwarf), US_DEBUG_STR, value.number);
    case DW_FORM_strx:
    case DW_FORM_strx1:
    case DW_FORM_strx2:
    case DW_FORM_strx3:
    case DW_FORM_strx4:
    case DW_FORM_GNU_str_index:
        return indexed_string(unit, value.number);
    default:
        return NULL;
    }
}

bool us_form_is_address(uint32_t form)
{
    return form == DW_FORM_addr || form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
           (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

uint64_t us_value_address(const struct us_unit *unit, struct us_value value)
{
    if (value.form == DW_FORM_addr)
        return value.number;
    const struct us_unit *skeleton = unit->skeleton;
    unsigned size = unit->encoding.address_size;
    uint64_t base = us_entry_number(&skeleton->root, US_AT_ADDR_BASE);
    struct us_cursor cursor =
        us_debug_cursor(skeleton->file, US_DEBUG_ADDR, base + value.number * size);
    return us_read_sized(&cursor, size);
}
