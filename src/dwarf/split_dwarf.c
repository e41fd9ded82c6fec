/* Debug information in other files: dwz's shared supplement, and split units in .dwo or .dwp. */
#include "dwarf/reader.h"
#include "elfio/inflate.h"

static struct us_debug_file *adopt(struct us_dwarf *dwarf, struct us_elf *elf, bool is_split)
{
    struct us_debug_file *file = elf ? us_debug_file_add(dwarf, elf) : NULL;
    if (!file) {
        us_elf_close(elf);
        return NULL;
    }
    file->owned_elf = elf;
    file->is_split = is_split;
    return file;
}

struct us_debug_file *us_dwarf_supplement(struct us_dwarf *dwarf)
{
    if (dwarf->supplement_sought)
        return dwarf->supplement;
    dwarf->supplement_sought = true;
    const struct us_elf *elf = dwarf->main->elf;
    const struct us_elf_section *standard = us_debug_section(elf, "sup");
    struct us_file link = us_section_contents(
        elf, standard ? standard : us_elf_section(elf, ".gnu_debugaltlink"), dwarf->diagnostics);
    struct us_cursor cursor = us_cursor_over(link.bytes, elf->big_endian);
    us_cursor_skip(&cursor, standard ? 3 : 0); /* version, and whether this is the supplement */
    const char *path = us_read_string(&cursor);
    struct us_build_id id = us_build_id_of(
        us_read_bytes(&cursor, standard ? us_read_uleb(&cursor) : us_cursor_left(&cursor)));
    dwarf->supplement =
        adopt(dwarf, dwarf->host.supplement(dwarf->host.context, elf, path, &id), false);
    if (!dwarf->supplement)
        us_warn(&dwarf->diagnostics->warnings,
                "%s needs the shared debug file %s; without it some inlined calls have no names",
                elf->name, path);
    us_file_close(&link);
    return dwarf->supplement;
}

static struct us_unit *unit_with_id(struct us_debug_file *file, uint64_t id)
{
    uint64_t offset = 0;
    for (size_t i = 0; file && us_unit_end(file, i); offset = us_unit_end(file, i++)) {
        struct us_unit *unit = us_unit_at(file, offset);
        if (unit && unit->dwo_id == id && unit->skeleton == unit)
            return unit;
    }
    return NULL;
}

struct package_index {
    struct us_cursor cursor;
    bool is_standard; /* else GNU's version 2 */
    uint64_t columns, rows, slots;
};

enum { INDEX_HEADER = 16, MAX_COLUMNS = 16, MAX_PROBES = 1024 };

static uint64_t index_number(struct package_index *index, uint64_t offset, unsigned size)
{
    us_cursor_seek(&index->cursor, INDEX_HEADER + offset);
    return us_read_sized(&index->cursor, size);
}

/* Counts from one; zero when the package lacks the unit. */
static uint64_t row_of(struct package_index *index, uint64_t id)
{
    uint64_t mask = index->slots - 1, slot = id & mask;
    for (unsigned probes = 0; index->slots && probes < MAX_PROBES; probes++) {
        uint64_t row = index_number(index, index->slots * 8 + slot * 4, 4);
        if (!row || index_number(index, slot * 8, 8) == id)
            return row;
        slot = (slot + ((id >> 32 & mask) | 1)) & mask;
    }
    return 0;
}

static enum us_debug_section section_of_column(struct package_index *index, uint64_t column)
{
    switch (index_number(index, index->slots * 12 + column * 4, 4)) {
    case DW_SECT_INFO:
        return US_DEBUG_INFO;
    case DW_SECT_ABBREV:
        return US_DEBUG_ABBREV;
    case DW_SECT_STR_OFFSETS:
        return US_DEBUG_STR_OFFSETS;
    case DW_SECT_RNGLISTS:
        return index->is_standard ? US_DEBUG_RNGLISTS : US_DEBUG_SECTIONS;
    default:
        return US_DEBUG_SECTIONS;
    }
}

static void borrow(struct us_debug_file *share, struct us_debug_file *package,
                   enum us_debug_section section, uint64_t offset, uint64_t size)
{
    struct us_cursor cursor = us_debug_cursor(package, section, offset);
    share->sections[section].bytes =
        us_read_bytes(&cursor, size == UINT64_MAX ? us_cursor_left(&cursor) : size);
}

/* The parts of a package that belong to one unit, as if they were a .dwo file. */
static struct us_debug_file *share_of(struct us_debug_file *package, uint64_t id)
{
    struct package_index index = {.cursor = us_debug_cursor(package, US_DEBUG_CU_INDEX, 0)};
    index.is_standard = us_read_u32(&index.cursor) != 2;
    index.columns = us_read_u32(&index.cursor);
    index.rows = us_read_u32(&index.cursor);
    index.slots = us_read_u32(&index.cursor);
    uint64_t row = row_of(&index, id);
    struct us_debug_file *share = row && row <= index.rows && index.columns <= MAX_COLUMNS
                                      ? us_debug_file_add(package->dwarf, package->elf)
                                      : NULL;
    if (!share)
        return NULL;
    share->is_split = true;
    share->loaded = UINT32_MAX;
    borrow(share, package, US_DEBUG_STR, 0, UINT64_MAX);
    for (uint64_t column = 0; column < index.columns; column++) {
        enum us_debug_section section = section_of_column(&index, column);
        uint64_t cell = index.slots * 12 + (row * index.columns + column) * 4;
        uint64_t offset = index_number(&index, cell, 4);
        uint64_t size = index_number(&index, cell + index.rows * index.columns * 4, 4);
        if (section != US_DEBUG_SECTIONS)
            borrow(share, package, section, offset, size);
    }
    return share;
}

static struct us_unit *from_package(struct us_dwarf *dwarf, uint64_t id)
{
    if (!dwarf->package_sought)
        dwarf->package = adopt(dwarf, dwarf->host.package(dwarf->host.context), true);
    dwarf->package_sought = true;
    return dwarf->package ? unit_with_id(share_of(dwarf->package, id), id) : NULL;
}

struct split_search {
    const struct us_unit *skeleton;
    struct us_unit *found;
};

static bool take_split_file(void *taker, struct us_elf *elf)
{
    struct split_search *search = taker;
    const struct us_unit *skeleton = search->skeleton;
    search->found = unit_with_id(adopt(skeleton->file->dwarf, elf, true), skeleton->dwo_id);
    return search->found;
}

static struct us_unit *from_own_file(const struct us_unit *skeleton, const char *name)
{
    const struct us_dwarf_host *host = &skeleton->file->dwarf->host;
    struct split_search search = {.skeleton = skeleton};
    host->split_file(host->context, skeleton->dwo_id,
                     us_entry_string(skeleton, &skeleton->root, US_AT_COMP_DIR), name,
                     take_split_file, &search);
    return search.found;
}

struct us_unit *us_split_unit(struct us_unit *skeleton)
{
    struct us_dwarf *dwarf = skeleton->file->dwarf;
    const char *name = us_entry_string(skeleton, &skeleton->root, US_AT_DWO_NAME);
    struct us_unit *unit = from_package(dwarf, skeleton->dwo_id);
    if (!unit && name)
        unit = from_own_file(skeleton, name);
    if (unit)
        unit->skeleton = skeleton;
    else if (!dwarf->warned_of_split)
        us_warn(&dwarf->diagnostics->warnings,
                "%s: split debug files are missing or from another build, so some inlined calls "
                "are not shown",
                dwarf->main->elf->name);
    dwarf->warned_of_split |= !unit;
    return unit;
}
