/* Inlined calls and source lines from DWARF 2 to 5. Sections are inflated, and units and functions
 * indexed, only as addresses need them. The caller locks. */
#ifndef US_DWARF_SOURCE_H
#define US_DWARF_SOURCE_H

#include "elf/elf.h"
#include "object/object.h"

/* Null when `elf` is null or has no debug information. The other two take null. */
struct us_dwarf *us_dwarf_open(struct us_object *object, const struct us_elf *elf);
/* As us_object_source(). */
size_t us_dwarf_source(struct us_dwarf *dwarf, uint64_t address, bool want_lines,
                       struct us_source_line lines[US_MAX_INLINE_DEPTH]);
void us_dwarf_close(struct us_dwarf *dwarf);

#endif
