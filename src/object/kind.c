#include "object/kind.h"

void *us_object_create(size_t size, const struct us_object_operations *operations,
                       struct us_finder *finder, const struct us_object_key *key)
{
    struct us_object head = {.operations = operations, .finder = finder, .key = *key};
    const char **strings[] = {&head.key.path, &head.key.anchor_symbol, &head.key.kernel_release};
    size_t total = size;
    for (size_t i = 0; i < US_COUNT_OF(strings); i++)
        total += *strings[i] ? strlen(*strings[i]) + 1 : 0;
    char *object = calloc(1, total);
    if (!object)
        return NULL;
    for (size_t i = 0; i < US_COUNT_OF(strings); i++) {
        if (*strings[i]) {
            size_t length = strlen(*strings[i]) + 1;
            *strings[i] = memcpy(object + size, *strings[i], length);
            size += length;
        }
    }
    return memcpy(object, &head, sizeof head);
}

void us_object_destroy(struct us_object *object)
{
    object->operations->finish(object);
    free(object);
}
