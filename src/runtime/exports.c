#include "runtime/exports.h"

const struct us_export *us_exports_find(const struct us_exports *exports, const char *name)
{
    size_t length = strlen(name);
    size_t compared = length && name[length - 1] == '*' ? length - 1 : length + 1;
    for (size_t i = 0; i < exports->count; i++)
        if (!strncmp(exports->items[i].name, name, compared))
            return &exports->items[i];
    return NULL;
}
