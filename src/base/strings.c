#include "base/strings.h"

#include <string.h>

uint32_t us_strings_number(struct us_strings *strings, const char *text, size_t length)
{
    uint64_t hash = us_hash_bytes(text, length);
    for (uint64_t collisions = 0;; collisions++) {
        uint32_t *number = us_map_at(&strings->numbers, hash, collisions);
        if (!number)
            return US_NONE;
        if (*number == US_NONE) {
            struct us_string copy = {us_arena_string(&strings->arena, text, length), length};
            if (!copy.text || !us_vec_push(&strings->all, copy))
                return US_NONE;
            return *number = (uint32_t)(strings->all.count - 1);
        }
        const struct us_string *known = &strings->all.items[*number];
        if (known->length == length && memcmp(known->text, text, length) == 0)
            return *number;
    }
}

const char *us_strings_intern(struct us_strings *strings, const char *text)
{
    uint32_t number = us_strings_number(strings, text, strlen(text));
    return number == US_NONE ? NULL : strings->all.items[number].text;
}

void us_strings_free(struct us_strings *strings)
{
    us_vec_free(&strings->all);
    us_map_free(&strings->numbers);
    us_arena_free(&strings->arena);
}

bool us_is_listed(const char *list, const char *name, size_t length)
{
    for (const char *at = list; at; at = strchr(at, ','), at += at != NULL)
        if (strncmp(at, name, length) == 0 && (at[length] == ',' || !at[length]))
            return true;
    return false;
}
