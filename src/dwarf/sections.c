#include "dwarf/reader.h"
#include "elfio/inflate.h"

#include <stdio.h>

/* Real files parse each byte a few times at most. */
enum { BUDGET_PER_BYTE = 16 };

static const char *const section_names[US_DEBUG_SECTIONS] = {
    [US_DEBUG_INFO] = "info",         [US_DEBUG_ABBREV] = "abbrev",
    [US_DEBUG_STR] = "str",           [US_DEBUG_STR_OFFSETS] = "str_offsets",
    [US_DEBUG_LINE] = "line",         [US_DEBUG_LINE_STR] = "line_str",
    [US_DEBUG_ADDR] = "addr",         [US_DEBUG_RANGES] = "ranges",
    [US_DEBUG_RNGLISTS] = "rnglists", [US_DEBUG_ARANGES] = "aranges",
    [US_DEBUG_CU_INDEX] = "cu_index"};

void *us_dwarf_alloc(struct us_dwarf *dwarf, size_t size)
{
    void *memory = us_arena_alloc(&dwarf->arena, size);
    if (!memory)
        us_no_memory(dwarf->diagnostics);
    return memory;
}

bool us_dwarf_damaged(struct us_dwarf *dwarf)
{
    if (!dwarf->warned)
        us_warn(&dwarf->diagnostics->warnings,
                "%s has damaged debug information; some inlined calls and lines are missing",
                dwarf->main->elf->name);
    dwarf->warned = true;
    return false;
}

bool us_dwarf_spend(struct us_dwarf *dwarf, uint64_t bytes)
{
    if (bytes > dwarf->budget) {
        dwarf->budget = 0;
        return us_dwarf_damaged(dwarf);
    }
    dwarf->budget -= bytes;
    return true;
}

struct us_debug_file *us_debug_file_add(struct us_dwarf *dwarf, const struct us_elf *elf)
{
    struct us_debug_file *file = us_arena_alloc(&dwarf->arena, sizeof *file);
    if (!file || !us_vec_push(&dwarf->files, file)) {
        us_no_memory(dwarf->diagnostics);
        return NULL;
    }
    *file = (struct us_debug_file){.dwarf = dwarf, .elf = elf};
    return file;
}

void us_debug_file_free(struct us_debug_file *file)
{
    for (size_t i = 0; i < US_DEBUG_SECTIONS; i++)
        us_file_close(&file->sections[i]);
    us_vec_free(&file->unit_ends);
    us_elf_close(file->owned_elf);
}

static void load_section(struct us_debug_file *file, enum us_debug_section section)
{
    char name[32];
    snprintf(name, sizeof name, "%s%s", section_names[section],
             file->is_split && section != US_DEBUG_CU_INDEX ? ".dwo" : "");
    file->sections[section] =
        us_section_contents(file->elf, us_debug_section(file->elf, name), file->dwarf->diagnostics);
    file->dwarf->budget += (uint64_t)file->sections[section].bytes.size * BUDGET_PER_BYTE;
    file->loaded |= 1U << section;
}

struct us_cursor us_debug_cursor(struct us_debug_file *file, enum us_debug_section section,
                                 uint64_t offset)
{
    if (!(file->loaded >> section & 1))
        load_section(file, section);
    struct us_cursor cursor = us_cursor_over(file->sections[section].bytes, file->elf->big_endian);
    us_cursor_seek(&cursor, offset);
    return cursor;
}

uint8_t us_dwarf_enter(struct us_cursor *cursor)
{
    uint64_t length = us_read_u32(cursor);
    bool is_wide = length == UINT32_MAX;
    if (is_wide)
        length = us_read_u64(cursor);
    if (length > us_cursor_left(cursor))
        us_cursor_fail(cursor);
    else
        cursor->size = cursor->offset + (size_t)length;
    return is_wide ? 8 : 4;
}
