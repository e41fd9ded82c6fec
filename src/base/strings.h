/* Interned strings: equal text gets one number and one address. A zeroed table is empty. */
#ifndef US_BASE_STRINGS_H
#define US_BASE_STRINGS_H

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"

struct us_string {
    const char *text; /* NUL-terminated; lives as long as the table */
    size_t length;
};

struct us_strings {
    US_VEC(struct us_string) all; /* by number, counting from zero in order of arrival */
    struct us_map numbers;
    struct us_arena arena;
};

/* US_NONE when memory runs out. */
uint32_t us_strings_number(struct us_strings *strings, const char *text, size_t length);
/* The table's copy of `text`; null when memory runs out. */
const char *us_strings_intern(struct us_strings *strings, const char *text);
void us_strings_free(struct us_strings *strings);

/* Whether a comma-separated list has this name, which may itself hold commas. */
bool us_is_listed(const char *list, const char *name, size_t length);

#endif
