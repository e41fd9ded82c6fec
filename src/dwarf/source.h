/* Inlined calls and source lines from DWARF 2 to 5. Sections are inflated, and units and functions
 * indexed, only as addresses need them. The caller locks. */
#ifndef US_DWARF_SOURCE_H
#define US_DWARF_SOURCE_H

#include "dwarf/host.h"
#include "dwarf/source_line.h"

/* Null when `elf` is null or has no debug information. The others take null. */
struct us_dwarf *us_dwarf_open(const struct us_dwarf_host *host, const struct us_elf *elf);
/* The inlined calls at an address, innermost first, then the physical function. Says how many. */
size_t us_dwarf_source(struct us_dwarf *dwarf, uint64_t address, bool want_lines,
                       struct us_source_line lines[US_MAX_INLINE_DEPTH]);
bool us_dwarf_origin(struct us_dwarf *dwarf, uint64_t address, struct us_origin_query query,
                     struct us_origin *origin);
/* The MD5 of a source file of the address's unit; empty when the compiler gave none. */
struct us_bytes us_dwarf_checksum(struct us_dwarf *dwarf, uint64_t address, const char *path);
void us_dwarf_close(struct us_dwarf *dwarf);

#endif
