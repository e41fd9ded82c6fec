#include "base/build_id.h"

#include <stdio.h>
#include <string.h>

bool us_build_id_equal(const struct us_build_id *left, const struct us_build_id *right)
{
    return memcmp(left->bytes, right->bytes, sizeof left->bytes) == 0;
}

char *us_build_id_text(const struct us_build_id *id, char text[US_BUILD_ID_TEXT])
{
    text[0] = '\0';
    for (size_t i = 0; i < id->size && i < US_BUILD_ID_MAX; i++)
        snprintf(text + 2 * i, 3, "%02x", id->bytes[i]);
    return text;
}
