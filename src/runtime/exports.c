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

struct us_bytes us_exports_bytes_at(const struct us_exports *exports, uint64_t address)
{
    return exports->binary ? us_elf_loaded(exports->binary, address - exports->bias)
                           : (struct us_bytes){0};
}

/* Constants follow the code, so the search starts at the far end. */
struct us_bytes us_exports_search(const struct us_exports *exports, struct us_bytes pattern)
{
    for (size_t i = exports->binary ? exports->binary->segments.count : 0; i--;) {
        const struct us_elf_segment *segment = &exports->binary->segments.items[i];
        if (segment->type != PT_LOAD || segment->flags & PF_W)
            continue;
        struct us_bytes bytes = us_elf_loaded(exports->binary, segment->address);
        const uint8_t *found =
            bytes.size ? memmem(bytes.data, bytes.size, pattern.data, pattern.size) : NULL;
        if (found)
            return (struct us_bytes){found, bytes.size - (size_t)(found - bytes.data)};
    }
    return (struct us_bytes){0};
}
