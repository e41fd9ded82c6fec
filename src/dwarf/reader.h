/* The parts of the DWARF reader. Everything is owned by one struct us_dwarf. A function that fails
 * has told the diagnostics why, if there was anything to tell. */
#ifndef US_DWARF_READER_H
#define US_DWARF_READER_H

#include "base/arena.h"
#include "base/map.h"
#include "base/ranges.h"
#include "dwarf/host.h"
#include "dwarf/source_line.h"

#include <dwarf.h>

enum us_debug_section {
    US_DEBUG_INFO,
    US_DEBUG_ABBREV,
    US_DEBUG_STR,
    US_DEBUG_STR_OFFSETS,
    US_DEBUG_LINE,
    US_DEBUG_LINE_STR,
    US_DEBUG_ADDR,
    US_DEBUG_RANGES,
    US_DEBUG_RNGLISTS,
    US_DEBUG_ARANGES,
    US_DEBUG_CU_INDEX,
    US_DEBUG_SECTIONS
};

/* One set of sections: the main file's, a supplement's, a .dwo's, or one unit's share of a .dwp. */
struct us_debug_file {
    struct us_dwarf *dwarf;
    const struct us_elf *elf;
    struct us_elf *owned_elf;
    bool is_split;
    uint32_t loaded; /* bit n: sections[n] */
    struct us_file sections[US_DEBUG_SECTIONS];
    US_VEC(uint64_t) unit_ends; /* of the first few units: as far as anyone has asked */
};

/* The attributes that we read. */
enum us_attribute {
    US_AT_NAME,
    US_AT_LINKAGE_NAME,
    US_AT_ORIGIN,
    US_AT_SPECIFICATION,
    US_AT_LOW_PC,
    US_AT_HIGH_PC,
    US_AT_RANGES,
    US_AT_CALL_FILE,
    US_AT_CALL_LINE,
    US_AT_DECL_FILE,
    US_AT_DECL_LINE,
    US_AT_EXTERNAL,
    US_AT_STMT_LIST,
    US_AT_COMP_DIR,
    US_AT_STR_OFFSETS_BASE,
    US_AT_ADDR_BASE,
    US_AT_RNGLISTS_BASE,
    US_AT_RANGES_BASE,
    US_AT_DWO_NAME,
    US_AT_DWO_ID,
    US_AT_IGNORED
};

/* An attribute as stored: `number` may be an index or an offset, as `form` says. */
struct us_value {
    uint64_t number;
    uint32_t form;
};

struct us_attribute_spec {
    uint64_t constant; /* for DW_FORM_implicit_const */
    uint16_t form;
    uint8_t attribute; /* enum us_attribute */
    uint8_t size;      /* or US_VARIABLE_SIZE */
};

enum { US_VARIABLE_SIZE = 0xff };

struct us_abbreviation {
    uint64_t code;
    const struct us_attribute_spec *specs;
    uint32_t attributes; /* bit n: has attribute n */
    uint16_t tag, spec_count;
    int16_t size; /* of all attributes; negative when it varies */
    bool has_children;
};

struct us_abbreviations {
    struct us_cursor unread;
    US_VEC(const struct us_abbreviation *) all;
};

struct us_encoding {
    uint8_t version, address_size, offset_size;
};

struct us_entry {
    const struct us_abbreviation *abbreviation;
    struct us_value values[US_AT_IGNORED + 1]; /* only those that it has */
};

static inline bool us_entry_has(const struct us_entry *entry, enum us_attribute attribute)
{
    return entry->abbreviation->attributes >> attribute & 1;
}

static inline uint64_t us_entry_number(const struct us_entry *entry, enum us_attribute attribute)
{
    return us_entry_has(entry, attribute) ? entry->values[attribute].number : 0;
}

/* A function, or a call that was inlined into one. */
struct us_scope {
    uint64_t offset; /* of its entry */
    const char *name;
    uint32_t definition; /* as in us_source_line; known once it is named */
    bool named, expanded;
    uint32_t call_file, call_line;
    uint32_t first_range, end_range; /* of a call, in `call_ranges` */
    uint32_t first_call, end_call;   /* its descendants in `calls`, in preorder */
};

struct us_source_file {
    const char *name, *path;
    uint64_t folder;
    struct us_bytes md5;
};

struct us_line_table {
    US_VEC(const char *) folders;
    US_VEC(struct us_source_file) files;
    us_ranges rows; /* a row lasts until the next; `size` is its line, `item` its file */
};

struct us_unit {
    struct us_debug_file *file;
    uint64_t offset, root_offset, end;
    struct us_encoding encoding;
    struct us_abbreviations *abbreviations;
    struct us_entry root;
    uint64_t dwo_id, base_address, str_offsets_base, rnglists_base;
    struct us_unit *skeleton; /* itself, unless it is a split unit */

    bool scopes_loaded, files_loaded, lines_loaded;
    struct us_unit *body; /* where the functions are: itself, its split unit, or null */
    us_ranges function_ranges, call_ranges;
    US_VEC(struct us_scope) functions, calls;
    struct us_line_table lines;
};

struct us_dwarf {
    struct us_dwarf_host host;
    struct us_diagnostics *diagnostics;
    struct us_arena arena;
    struct us_debug_file *main, *supplement, *package;
    bool supplement_sought, package_sought, warned, warned_of_split;
    /* Bytes left to parse. Tables that overlap cannot make the work outgrow the input. */
    uint64_t budget;

    US_VEC(struct us_debug_file *) files;
    US_VEC(struct us_unit *) units;
    US_VEC(struct us_abbreviations *) tables;
    struct us_map unit_numbers, table_numbers, odd_codes;

    /* Addresses to units: those that .debug_aranges lists, and the rest. */
    us_ranges listed, unlisted; /* an item is an index in `unit_offsets` */
    US_VEC(uint64_t) unit_offsets;
    bool listed_loaded, unlisted_loaded;
};

/* sections.c */
struct us_debug_file *us_debug_file_add(struct us_dwarf *dwarf, const struct us_elf *elf);
struct us_cursor us_debug_cursor(struct us_debug_file *file, enum us_debug_section section,
                                 uint64_t offset);
void us_debug_file_free(struct us_debug_file *file);
/* Reads an initial length, and narrows the cursor to it. Returns the size of offsets. */
uint8_t us_dwarf_enter(struct us_cursor *cursor);
/* Warns once. Returns false. */
bool us_dwarf_damaged(struct us_dwarf *dwarf);
bool us_dwarf_spend(struct us_dwarf *dwarf, uint64_t bytes);
void *us_dwarf_alloc(struct us_dwarf *dwarf, size_t size);

/* forms.c */
uint8_t us_form_size(struct us_encoding encoding, uint64_t form);
struct us_value us_form_read(struct us_encoding encoding, struct us_cursor *cursor, uint64_t form);
/* Null when the value is no string. `inline_section` holds values of DW_FORM_string. */
const char *us_value_string(const struct us_unit *unit, struct us_value value,
                            enum us_debug_section inline_section);
bool us_form_is_address(uint32_t form);
uint64_t us_value_address(const struct us_unit *unit, struct us_value value);

/* entries.c */
struct us_abbreviations *us_abbreviations_at(struct us_unit *unit, uint64_t offset);
const struct us_abbreviation *us_abbreviation_search(struct us_unit *unit, uint64_t code);
void us_entry_skip_varying(const struct us_unit *unit, struct us_cursor *cursor,
                           const struct us_abbreviation *abbreviation);
void us_entry_read(const struct us_unit *unit, struct us_cursor *cursor,
                   const struct us_abbreviation *abbreviation, struct us_entry *entry);
bool us_entry_at(struct us_unit *unit, uint64_t offset, struct us_entry *entry);
const char *us_entry_string(const struct us_unit *unit, const struct us_entry *entry,
                            enum us_attribute attribute);

/* unit.c */
struct us_cursor us_unit_cursor(const struct us_unit *unit, uint64_t offset);
struct us_unit *us_unit_at(struct us_debug_file *file, uint64_t offset);
/* The offset just past unit number `index`; zero when there is no such unit. */
uint64_t us_unit_end(struct us_debug_file *file, size_t index);
/* The unit that a reference leads into, and the offset there. */
struct us_unit *us_unit_follow(struct us_unit *unit, struct us_value reference, uint64_t *offset);
void us_unit_free(struct us_unit *unit);

/* extents.c. Appends the addresses that an entry covers. */
bool us_entry_extents(const struct us_unit *unit, const struct us_entry *entry, uint32_t item,
                      us_ranges *ranges);
/* Linkers give code that they dropped an address at either end of the space. */
bool us_is_discarded(uint64_t address, unsigned address_size);
/* Of several copies of the same code, the linker kept the first. */
const struct us_range *us_first_claim(const us_ranges *ranges, uint64_t address);

/* split_dwarf.c: what is kept in other files. */
struct us_debug_file *us_dwarf_supplement(struct us_dwarf *dwarf);
struct us_unit *us_split_unit(struct us_unit *skeleton);

/* scopes.c. The function and the calls at an address, outermost first. */
size_t us_unit_scopes(struct us_unit *unit, uint64_t address,
                      struct us_scope *scopes[US_MAX_INLINE_DEPTH]);
const char *us_scope_name(struct us_unit *unit, struct us_scope *scope);
struct us_origin us_scope_origin(struct us_unit *unit, const struct us_scope *scope,
                                 bool spares_external_file);

/* lines.c */
bool us_unit_line(struct us_unit *unit, uint64_t address, struct us_source_line *line);
const char *us_unit_file(struct us_unit *unit, uint64_t number);
struct us_bytes us_unit_checksum(struct us_unit *unit, const char *path);

/* Reads an entry's code. Null at the end of a list of siblings, and when the cursor fails. */
static inline const struct us_abbreviation *us_entry_begin(struct us_unit *unit,
                                                           struct us_cursor *cursor)
{
    uint64_t code = us_read_u8(cursor);
    if (code & 0x80)
        code = (code & 0x7f) | us_read_uleb(cursor) << 7;
    if (!code)
        return NULL;
    const struct us_abbreviations *table = unit->abbreviations;
    if (code <= table->all.count && table->all.items[code - 1]->code == code)
        return table->all.items[code - 1];
    const struct us_abbreviation *abbreviation = us_abbreviation_search(unit, code);
    if (!abbreviation)
        us_cursor_fail(cursor);
    return abbreviation;
}

static inline void us_entry_skip(const struct us_unit *unit, struct us_cursor *cursor,
                                 const struct us_abbreviation *abbreviation)
{
    if (abbreviation->size >= 0)
        us_cursor_skip(cursor, (uint64_t)abbreviation->size);
    else
        us_entry_skip_varying(unit, cursor, abbreviation);
}

#endif
