/* Debugging information entries, and the abbreviations that give their layout. */
#include "dwarf/reader.h"

enum { MAX_SPECS = 256 };

static enum us_attribute attribute_of(uint64_t name)
{
    switch (name) {
    case DW_AT_name:
        return US_AT_NAME;
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
        return US_AT_LINKAGE_NAME;
    case DW_AT_abstract_origin:
        return US_AT_ORIGIN;
    case DW_AT_specification:
        return US_AT_SPECIFICATION;
    case DW_AT_low_pc:
        return US_AT_LOW_PC;
    case DW_AT_high_pc:
        return US_AT_HIGH_PC;
    case DW_AT_ranges:
        return US_AT_RANGES;
    case DW_AT_call_file:
        return US_AT_CALL_FILE;
    case DW_AT_call_line:
        return US_AT_CALL_LINE;
    case DW_AT_decl_file:
        return US_AT_DECL_FILE;
    case DW_AT_decl_line:
        return US_AT_DECL_LINE;
    case DW_AT_external:
        return US_AT_EXTERNAL;
    case DW_AT_stmt_list:
        return US_AT_STMT_LIST;
    case DW_AT_comp_dir:
        return US_AT_COMP_DIR;
    case DW_AT_str_offsets_base:
        return US_AT_STR_OFFSETS_BASE;
    case DW_AT_addr_base:
    case DW_AT_GNU_addr_base:
        return US_AT_ADDR_BASE;
    case DW_AT_rnglists_base:
        return US_AT_RNGLISTS_BASE;
    case DW_AT_GNU_ranges_base:
        return US_AT_RANGES_BASE;
    case DW_AT_dwo_name:
    case DW_AT_GNU_dwo_name:
        return US_AT_DWO_NAME;
    case DW_AT_GNU_dwo_id:
        return US_AT_DWO_ID;
    default:
        return US_AT_IGNORED;
    }
}

struct us_abbreviations *us_abbreviations_at(struct us_unit *unit, uint64_t offset)
{
    struct us_dwarf *dwarf = unit->file->dwarf;
    struct us_cursor cursor = us_debug_cursor(unit->file, US_DEBUG_ABBREV, offset);
    if (!us_cursor_left(&cursor))
        return NULL;
    /* Sizes are worked out ahead, so only units of one encoding share a table. */
    struct us_encoding encoding = unit->encoding;
    uint32_t *number = us_map_at(&dwarf->table_numbers, (uintptr_t)(cursor.data + cursor.offset),
                                 (uint64_t)encoding.version << 16 |
                                     (uint64_t)encoding.address_size << 8 | encoding.offset_size);
    if (number && *number != US_NONE)
        return dwarf->tables.items[*number];
    struct us_abbreviations *table = us_arena_alloc(&dwarf->arena, sizeof *table);
    if (!number || !table || !us_vec_push(&dwarf->tables, table)) {
        us_no_memory(dwarf->diagnostics);
        return NULL;
    }
    *number = (uint32_t)dwarf->tables.count - 1;
    table->unread = cursor;
    return table;
}

/* Neighbouring attributes that we ignore, and whose sizes are fixed, become one step. */
static void add_spec(struct us_abbreviation *abbreviation, struct us_attribute_spec *specs,
                     struct us_attribute_spec spec)
{
    abbreviation->attributes |= 1U << spec.attribute;
    if (spec.size == US_VARIABLE_SIZE)
        abbreviation->size = -1;
    else if (abbreviation->size >= 0)
        abbreviation->size = (int16_t)(abbreviation->size + spec.size);
    struct us_attribute_spec *last =
        abbreviation->spec_count ? &specs[abbreviation->spec_count - 1] : NULL;
    if (last && last->attribute == US_AT_IGNORED && spec.attribute == US_AT_IGNORED &&
        last->size + spec.size < US_VARIABLE_SIZE)
        last->size = (uint8_t)(last->size + spec.size);
    else
        specs[abbreviation->spec_count++] = spec;
}

static const struct us_abbreviation *read_abbreviation(const struct us_unit *unit,
                                                       struct us_cursor *cursor)
{
    size_t start = cursor->offset;
    struct us_abbreviation head = {.code = us_read_uleb(cursor)};
    if (!head.code)
        return NULL;
    head.tag = (uint16_t)us_read_uleb(cursor);
    head.has_children = us_read_u8(cursor);
    struct us_attribute_spec specs[MAX_SPECS];
    for (unsigned count = 0;; count++) {
        uint64_t name = us_read_uleb(cursor), form = us_read_uleb(cursor);
        if (!name && !form)
            break;
        if (count == MAX_SPECS || form > UINT16_MAX)
            return NULL;
        uint64_t constant = form == DW_FORM_implicit_const ? (uint64_t)us_read_sleb(cursor) : 0;
        add_spec(&head, specs,
                 (struct us_attribute_spec){constant, (uint16_t)form, (uint8_t)attribute_of(name),
                                            us_form_size(unit->encoding, form)});
    }
    struct us_dwarf *dwarf = unit->file->dwarf;
    size_t size = head.spec_count * sizeof *specs;
    struct us_abbreviation *copy = !cursor->failed && us_dwarf_spend(dwarf, cursor->offset - start)
                                       ? us_dwarf_alloc(dwarf, sizeof *copy + size)
                                       : NULL;
    if (copy) {
        *copy = head;
        copy->specs = memcpy(copy + 1, specs, size);
    }
    return copy;
}

/* The table is read only as far as its codes are met. Codes nearly always count from one. */
const struct us_abbreviation *us_abbreviation_search(struct us_unit *unit, uint64_t code)
{
    struct us_dwarf *dwarf = unit->file->dwarf;
    struct us_abbreviations *table = unit->abbreviations;
    uint32_t known = us_map_get(&dwarf->odd_codes, (uintptr_t)table, code);
    if (known != US_NONE)
        return table->all.items[known];
    for (const struct us_abbreviation *next; (next = read_abbreviation(unit, &table->unread));) {
        uint32_t index = (uint32_t)table->all.count, *place = &known;
        if (!us_vec_push(&table->all, next) ||
            (next->code != table->all.count &&
             !(place = us_map_at(&dwarf->odd_codes, (uintptr_t)table, next->code)))) {
            us_no_memory(dwarf->diagnostics);
            break;
        }
        *place = index;
        if (next->code == code)
            return next;
    }
    us_cursor_fail(&table->unread);
    return NULL;
}

void us_entry_skip_varying(const struct us_unit *unit, struct us_cursor *cursor,
                           const struct us_abbreviation *abbreviation)
{
    for (size_t i = 0; i < abbreviation->spec_count; i++) {
        const struct us_attribute_spec *spec = &abbreviation->specs[i];
        if (spec->size == US_VARIABLE_SIZE)
            (void)us_form_read(unit->encoding, cursor, spec->form);
        else
            us_cursor_skip(cursor, spec->size);
    }
}

void us_entry_read(const struct us_unit *unit, struct us_cursor *cursor,
                   const struct us_abbreviation *abbreviation, struct us_entry *entry)
{
    entry->abbreviation = abbreviation;
    for (size_t i = 0; i < abbreviation->spec_count; i++) {
        const struct us_attribute_spec *spec = &abbreviation->specs[i];
        if (spec->attribute == US_AT_IGNORED && spec->size != US_VARIABLE_SIZE)
            us_cursor_skip(cursor, spec->size);
        else if (spec->form == DW_FORM_implicit_const)
            entry->values[spec->attribute] = (struct us_value){spec->constant, spec->form};
        else
            entry->values[spec->attribute] = us_form_read(unit->encoding, cursor, spec->form);
    }
}

bool us_entry_at(struct us_unit *unit, uint64_t offset, struct us_entry *entry)
{
    struct us_cursor cursor = us_unit_cursor(unit, offset);
    const struct us_abbreviation *abbreviation = us_entry_begin(unit, &cursor);
    if (abbreviation)
        us_entry_read(unit, &cursor, abbreviation, entry);
    if (abbreviation && !cursor.failed)
        return true;
    us_dwarf_damaged(unit->file->dwarf);
    return false;
}

const char *us_entry_string(const struct us_unit *unit, const struct us_entry *entry,
                            enum us_attribute attribute)
{
    return us_entry_has(entry, attribute)
               ? us_value_string(unit, entry->values[attribute], US_DEBUG_INFO)
               : NULL;
}
