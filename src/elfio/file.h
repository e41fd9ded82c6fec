/* An ELF file that owns its bytes. */
#ifndef US_ELFIO_FILE_H
#define US_ELFIO_FILE_H

#include "base/diagnostics.h"
#include "elf/elf.h"
#include "sys/file.h"

/* Takes `file` over, whatever the outcome. Null when it is not ELF or memory runs out. */
struct us_elf *us_elf_open(struct us_file *file, const char *name,
                           struct us_diagnostics *diagnostics);
/* The same for one that lies `offset` bytes into a file of another kind. */
struct us_elf *us_elf_open_member(struct us_file *file, uint64_t offset, const char *name,
                                  struct us_diagnostics *diagnostics);
/* Where the ELF file starts whose code is at `offset` in `container`, as a library's is in an APK.
 * Zero when there is none. */
uint64_t us_elf_member_at(struct us_bytes container, uint64_t offset);

/* These are only for what the first two returned. The second takes null. */
const struct us_file *us_elf_file(const struct us_elf *elf);
void us_elf_close(struct us_elf *elf);

#endif
