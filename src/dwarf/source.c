/* From an address to its unit, and from there to names and lines. */
#include "dwarf/source.h"

#include "dwarf/reader.h"
#include "elfio/inflate.h"

struct us_dwarf *us_dwarf_open(const struct us_dwarf_host *host, const struct us_elf *elf)
{
    if (!us_debug_section(elf, "info") || elf->type == ET_REL)
        return NULL;
    struct us_dwarf *dwarf = malloc(sizeof *dwarf);
    if (dwarf) {
        *dwarf = (struct us_dwarf){.host = *host, .diagnostics = host->diagnostics};
        if ((dwarf->main = us_debug_file_add(dwarf, elf)))
            return dwarf;
    }
    us_dwarf_close(dwarf);
    us_no_memory(host->diagnostics);
    return NULL;
}

void us_dwarf_close(struct us_dwarf *dwarf)
{
    if (!dwarf)
        return;
    for (size_t i = 0; i < dwarf->units.count; i++)
        us_unit_free(dwarf->units.items[i]);
    for (size_t i = 0; i < dwarf->tables.count; i++)
        us_vec_free(&dwarf->tables.items[i]->all);
    for (size_t i = 0; i < dwarf->files.count; i++)
        us_debug_file_free(dwarf->files.items[i]);
    us_vec_free(&dwarf->units);
    us_vec_free(&dwarf->tables);
    us_vec_free(&dwarf->files);
    us_map_free(&dwarf->unit_numbers);
    us_map_free(&dwarf->table_numbers);
    us_map_free(&dwarf->odd_codes);
    us_vec_free(&dwarf->listed);
    us_vec_free(&dwarf->unlisted);
    us_vec_free(&dwarf->unit_offsets);
    us_arena_free(&dwarf->arena);
    free(dwarf);
}

/* One unit's part of .debug_aranges. False when memory runs out. */
static bool read_address_set(struct us_dwarf *dwarf, struct us_cursor *sets)
{
    size_t start = sets->offset;
    struct us_cursor set = *sets;
    uint8_t offset_size = us_dwarf_enter(&set);
    us_cursor_seek(sets, set.size);
    uint16_t version = us_read_u16(&set);
    uint64_t unit = us_read_sized(&set, offset_size);
    unsigned size = us_read_u8(&set), segment_size = us_read_u8(&set);
    if (set.failed || version != 2 || segment_size || (size != 4 && size != 8))
        return true;
    us_cursor_skip(&set, (start - set.offset) & (2 * size - 1));
    uint32_t item = (uint32_t)dwarf->unit_offsets.count;
    if (!us_vec_push(&dwarf->unit_offsets, unit))
        return false;
    while (us_cursor_left(&set)) {
        uint64_t address = us_read_sized(&set, size), length = us_read_sized(&set, size);
        if (length && !us_is_discarded(address, size) &&
            !us_vec_push(&dwarf->listed, us_range_of(address, length, item)))
            return false;
    }
    return true;
}

static bool load_listed(struct us_dwarf *dwarf)
{
    struct us_cursor sets = us_debug_cursor(dwarf->main, US_DEBUG_ARANGES, 0);
    bool read = true;
    while (read && us_cursor_left(&sets))
        read = read_address_set(dwarf, &sets);
    return us_ranges_sort(&dwarf->listed) && read;
}

/* Clang and Go write no .debug_aranges, and their objects can be linked with ones that do. Only
 * the first entry of each such unit is read. */
static bool load_unlisted(struct us_dwarf *dwarf)
{
    us_ranges listed = {0};
    bool read = true;
    for (size_t i = 0; read && i < dwarf->unit_offsets.count; i++)
        read = us_vec_push(&listed, (struct us_range){dwarf->unit_offsets.items[i], 1, 0});
    read = us_ranges_sort(&listed) && read;
    uint64_t offset = 0;
    for (size_t i = 0; read && us_unit_end(dwarf->main, i);
         offset = us_unit_end(dwarf->main, i++)) {
        const struct us_unit *unit =
            us_ranges_find(&listed, offset) ? NULL : us_unit_at(dwarf->main, offset);
        if (unit && (read = us_vec_push(&dwarf->unit_offsets, offset)))
            us_entry_extents(unit, &unit->root, (uint32_t)dwarf->unit_offsets.count - 1,
                             &dwarf->unlisted);
    }
    us_vec_free(&listed);
    return us_ranges_sort(&dwarf->unlisted) && read;
}

static struct us_unit *unit_of(struct us_dwarf *dwarf, uint64_t address)
{
    if (!dwarf->listed_loaded && !load_listed(dwarf))
        us_no_memory(dwarf->diagnostics);
    dwarf->listed_loaded = true;
    const struct us_range *range = us_first_claim(&dwarf->listed, address);
    if (!range) {
        if (!dwarf->unlisted_loaded && !load_unlisted(dwarf))
            us_no_memory(dwarf->diagnostics);
        dwarf->unlisted_loaded = true;
        range = us_first_claim(&dwarf->unlisted, address);
    }
    return range ? us_unit_at(dwarf->main, dwarf->unit_offsets.items[range->item]) : NULL;
}

size_t us_dwarf_source(struct us_dwarf *dwarf, uint64_t address, bool want_lines,
                       struct us_source_line lines[US_MAX_INLINE_DEPTH])
{
    struct us_unit *unit = dwarf ? unit_of(dwarf, address) : NULL;
    if (!unit)
        return 0;
    struct us_scope *scopes[US_MAX_INLINE_DEPTH];
    size_t count = us_unit_scopes(unit, address, scopes);
    lines[0] = (struct us_source_line){0};
    for (size_t i = 0; i < count; i++) {
        lines[i] = (struct us_source_line){.function = us_scope_name(unit, scopes[count - 1 - i])};
        lines[i].definition = scopes[count - 1 - i]->definition;
        /* A caller's line is where it made the call inside it. */
        if (i && want_lines) {
            lines[i].file = us_unit_file(unit, scopes[count - i]->call_file);
            lines[i].line = scopes[count - i]->call_line;
        }
    }
    /* Assembly has lines but may have no functions. */
    bool has_line = want_lines && us_unit_line(unit, address, &lines[0]);
    return count ? count : has_line;
}

bool us_dwarf_origin(struct us_dwarf *dwarf, uint64_t address, struct us_origin_query query,
                     struct us_origin *origin)
{
    struct us_unit *unit = dwarf ? unit_of(dwarf, address) : NULL;
    struct us_scope *scopes[US_MAX_INLINE_DEPTH];
    if (!unit || query.level >= us_unit_scopes(unit, address, scopes))
        return false;
    *origin = us_scope_origin(unit, scopes[query.level], query.spares_external_file);
    return true;
}

struct us_bytes us_dwarf_checksum(struct us_dwarf *dwarf, uint64_t address, const char *path)
{
    struct us_unit *unit = dwarf ? unit_of(dwarf, address) : NULL;
    return unit ? us_unit_checksum(unit, path) : (struct us_bytes){0};
}
