/* Ids of our own making, for code that has no GNU build id. They have the form of one, so the
 * caches and archives file them alike; docs/file-format.md gives the bytes. */
#ifndef US_OBJECT_OWN_ID_H
#define US_OBJECT_OWN_ID_H

#include "elf/elf.h"

/* Of a file's contents. */
struct us_build_id us_content_id(const struct us_elf *elf);
bool us_is_content_id(const struct us_build_id *id);
/* The size of that file. */
uint64_t us_content_id_size(const struct us_build_id *id);
/* Never the same twice: for the generated code of one process in one recording. */
struct us_build_id us_new_jit_id(void);
bool us_is_jit_id(const struct us_build_id *id);

static inline bool us_is_own_id(const struct us_build_id *id)
{
    return us_is_content_id(id) || us_is_jit_id(id);
}

#endif
