#ifndef US_OBJECT_FIND_VDSO_H
#define US_OBJECT_FIND_VDSO_H

#include "object/find/finder.h"

/* See `kernel_release` in the key. The caller owns the result, which may be null. */
struct us_elf *us_find_vdso_of_release(struct us_finder *finder, const struct us_object_key *key);

#endif
