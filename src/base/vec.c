#include "base/vec.h"

#include <stdint.h>
#include <string.h>

bool us_vec_grow(void *items_pointer, size_t *capacity, size_t wanted, size_t item_size)
{
    if (wanted > SIZE_MAX / 2 / item_size)
        return false;
    size_t grown = *capacity * 2 > wanted ? *capacity * 2 : wanted;
    if (grown < 8)
        grown = 8;
    void *items;
    memcpy(&items, items_pointer, sizeof items);
    items = realloc(items, grown * item_size);
    if (!items)
        return false;
    memcpy(items_pointer, &items, sizeof items);
    *capacity = grown;
    return true;
}
