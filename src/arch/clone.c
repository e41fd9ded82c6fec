#include "arch/clone.h"

#include "base/error.h"

enum { LOAD_TO_RETURN = 160, LOAD_TO_CALL = 64 };

static bool matches(const struct us_pattern *patterns, size_t count, const uint8_t *at, size_t left)
{
    for (size_t i = 0; i < count && patterns[i].size; i++)
        if (patterns[i].size <= left && memcmp(at, patterns[i].bytes, patterns[i].size) == 0)
            return true;
    return false;
}

bool us_follows_clone(const struct us_clone_code *clone, struct us_bytes code, size_t offset)
{
    if (offset > code.size)
        return false;
    size_t step = clone->alignment;
    for (size_t back = step; back <= LOAD_TO_RETURN && back <= offset; back += step) {
        const uint8_t *load = code.data + offset - back;
        if (!matches(clone->loads, US_COUNT_OF(clone->loads), load, back))
            continue;
        for (size_t on = 0; on < back && on <= LOAD_TO_CALL; on += step)
            if (matches(clone->calls, US_COUNT_OF(clone->calls), load + on, back - on))
                return true;
    }
    return false;
}
