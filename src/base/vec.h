/* Growable arrays. A zeroed vector is empty. The macros evaluate `vec` more than once. */
#ifndef US_BASE_VEC_H
#define US_BASE_VEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define US_VEC(type)                                                                               \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */                              \
        size_t count, capacity;                                                                    \
    }

bool us_vec_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size);

/* Makes room for `total` items. False when memory runs out; the vector is then unchanged. */
#define us_vec_reserve(vec, total)                                                                 \
    ((total) <= (vec)->capacity ||                                                                 \
     us_vec_grow(&(vec)->items, &(vec)->capacity, (total), sizeof *(vec)->items))

#define us_vec_push(vec, ...)                                                                      \
    (us_vec_reserve(vec, (vec)->count + 1) &&                                                      \
     ((vec)->items[(vec)->count] = (__VA_ARGS__), (vec)->count++, true))

#define us_vec_free(vec)                                                                           \
    (free((vec)->items), (vec)->items = NULL, (void)((vec)->count = (vec)->capacity = 0))

#endif
