/* Each entry goes into the one or two buckets that it touches, at the level whose buckets are just
 * large enough for it. A lookup asks one bucket of each level. */
#include "object/code_history.h"

enum { FIRST_SHIFT = 8, SHIFT_STEP = 4, LEVELS = 14 };
/* Bounds the search past newer neighbours that share a bucket. */
enum { MAX_NEIGHBOURS = 4096 };

static unsigned shift_of(unsigned level)
{
    return FIRST_SHIFT + level * SHIFT_STEP;
}

static bool add_to_bucket(struct us_code_history *history, unsigned level, uint64_t key)
{
    uint32_t *number = us_map_at(&history->bucket_numbers, key, level);
    if (!number)
        return false;
    if (*number == US_NONE) {
        if (!us_vec_push(&history->buckets, (struct us_code_history_bucket){0}))
            return false;
        *number = (uint32_t)history->buckets.count - 1;
    }
    return us_vec_push(&history->buckets.items[*number].versions, (uint32_t)history->codes.count);
}

bool us_code_history_add(struct us_code_history *history, struct us_named_code code)
{
    unsigned level = 0;
    while (level < LEVELS && (code.size - 1) >> shift_of(level))
        level++;
    if (level == LEVELS || history->codes.count >= UINT32_MAX / 2)
        return true; /* empty, or larger than any address space */
    if (history->codes.count && code.time < history->codes.items[history->codes.count - 1].time)
        code.time = history->codes.items[history->codes.count - 1].time;
    history->levels |= 1U << level;
    uint64_t first = code.start >> shift_of(level);
    uint64_t last = (code.start + code.size - 1) >> shift_of(level);
    return us_vec_push(&history->codes, code) && add_to_bucket(history, level, first) &&
           (last == first || add_to_bucket(history, level, last));
}

static uint32_t search_bucket(const struct us_code_history *history,
                              const struct us_code_history_bucket *bucket, uint64_t address,
                              uint64_t time, uint32_t below)
{
    const uint32_t *versions = bucket->versions.items;
    size_t low = 0, high = bucket->versions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (versions[middle] < below && history->codes.items[versions[middle] - 1].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i && low - i < MAX_NEIGHBOURS; i--) {
        const struct us_named_code *code = &history->codes.items[versions[i - 1] - 1];
        if (address - code->start < code->size)
            return versions[i - 1];
    }
    return 0;
}

static uint32_t search(const struct us_code_history *history, uint64_t address, uint64_t time,
                       uint32_t below)
{
    uint32_t newest = 0;
    for (uint32_t levels = history->levels; levels; levels &= levels - 1) {
        unsigned level = (unsigned)__builtin_ctz(levels);
        uint32_t number = us_map_get(&history->bucket_numbers, address >> shift_of(level), level);
        if (number == US_NONE)
            continue;
        uint32_t version =
            search_bucket(history, &history->buckets.items[number], address, time, below);
        newest = version > newest ? version : newest;
    }
    return newest;
}

uint32_t us_code_history_version(const struct us_code_history *history, uint64_t address,
                                 uint64_t time)
{
    return search(history, address, time, UINT32_MAX);
}

const struct us_named_code *us_code_history_before(const struct us_code_history *history,
                                                   uint64_t address, uint32_t version)
{
    return us_code_history_code(history, search(history, address, UINT64_MAX, version));
}

const struct us_named_code *us_code_history_code(const struct us_code_history *history,
                                                 uint32_t version)
{
    return version && version <= history->codes.count ? &history->codes.items[version - 1] : NULL;
}

void us_code_history_free(struct us_code_history *history)
{
    for (size_t i = 0; i < history->buckets.count; i++)
        us_vec_free(&history->buckets.items[i].versions);
    us_vec_free(&history->buckets);
    us_vec_free(&history->codes);
    us_map_free(&history->bucket_numbers);
}
