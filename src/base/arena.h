/* Memory that never moves and is freed all at once. A zeroed arena is empty. Not thread-safe. */
#ifndef US_BASE_ARENA_H
#define US_BASE_ARENA_H

#include "base/error.h"

#include <stddef.h>

struct us_arena {
    struct us_arena_block *block;
    size_t used, size;
};

/* Zeroed and 8-byte aligned; null when memory runs out. */
void *us_arena_alloc(struct us_arena *arena, size_t size);
/* A copy of `length` bytes with a NUL after them. */
char *us_arena_string(struct us_arena *arena, const char *text, size_t length);
char *us_arena_format(struct us_arena *arena, const char *format, ...) US_PRINTF(2);
void us_arena_free(struct us_arena *arena);

#endif
