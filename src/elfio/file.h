/* An ELF file that owns its bytes. */
#ifndef US_ELFIO_FILE_H
#define US_ELFIO_FILE_H

#include "base/diagnostics.h"
#include "elf/elf.h"
#include "sys/file.h"

/* Takes `file` over, whatever the outcome. Null when it is not ELF or memory runs out. */
struct us_elf *us_elf_open(struct us_file *file, const char *name,
                           struct us_diagnostics *diagnostics);

/* These are only for what us_elf_open() returned. The second takes null. */
const struct us_file *us_elf_file(const struct us_elf *elf);
void us_elf_close(struct us_elf *elf);

#endif
