/* Where the files that DWARF refers to are looked for. */
#ifndef US_OBJECT_FIND_SPLIT_FILES_H
#define US_OBJECT_FIND_SPLIT_FILES_H

#include "dwarf/host.h"
#include "object/kind.h"

struct us_dwarf_host us_dwarf_host_of(struct us_object *object);

#endif
