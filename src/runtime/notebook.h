/* What has been read from one process: its functions, and whatever its runtime's reader wants to
 * find again by address. All of it can be dropped between two samples, which bounds its size. */
#ifndef US_RUNTIME_NOTEBOOK_H
#define US_RUNTIME_NOTEBOOK_H

#include "base/arena.h"
#include "base/map.h"
#include "base/vec.h"
#include "runtime/language.h"

/* A zeroed one is empty. */
struct us_notebook {
    struct us_map numbers, lines;
    US_VEC(void *) notes;
    struct us_arena arena;
    size_t size; /* roughly, in bytes */
    bool out_of_memory;
};

/* A note is found by two numbers of the reader's choice, of which `topic` is never zero. */
void *us_notebook_find(const struct us_notebook *notebook, uint64_t topic, uint64_t key);
/* A zeroed note, in place of any earlier one, which stays readable. Null without memory. */
void *us_notebook_add(struct us_notebook *notebook, uint64_t topic, uint64_t key, size_t size);

/* The lasting copy of `function`, with its id worked out. `overload` tells apart functions that
 * agree in all else. Null without memory. */
const struct us_runtime_function *us_notebook_function(struct us_notebook *notebook,
                                                       struct us_runtime_function function,
                                                       uint64_t overload);
/* Where the line at a position in the code that `note` describes is kept, since tables of lines can
 * be read only from their start. It holds US_NONE at first. Null when memory runs out. */
uint32_t *us_notebook_line(struct us_notebook *notebook, const void *note, int64_t position);
void us_notebook_clear(struct us_notebook *notebook);

#endif
