/* The compressed parts of an ELF file. */
#ifndef US_ELFIO_INFLATE_H
#define US_ELFIO_INFLATE_H

#include "elfio/file.h"

/* Section ".debug_NAME" or its older spelling ".zdebug_NAME"; null when there is neither. */
const struct us_elf_section *us_debug_section(const struct us_elf *elf, const char *name);

/* A section's plain bytes. Empty when `section` is null, or damaged, which is warned of.
 * `elf` must be from us_elf_open() or us_elf_open_member(). */
struct us_file us_section_contents(const struct us_elf *elf, const struct us_elf_section *section,
                                   struct us_diagnostics *diagnostics);

/* The ELF file of symbols in .gnu_debugdata (MiniDebugInfo); null when there is none. */
struct us_elf *us_mini_debug_info(const struct us_elf *elf, struct us_diagnostics *diagnostics);

#endif
