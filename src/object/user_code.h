/* Programs, libraries and the vDSO: ELF code that can be unwound through. */
#ifndef US_OBJECT_USER_CODE_H
#define US_OBJECT_USER_CODE_H

#include "object/kind.h"

/* Null when memory runs out. */
struct us_object *us_user_code_create(struct us_finder *finder, const struct us_object_key *key);

#endif
