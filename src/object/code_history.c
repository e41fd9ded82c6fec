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

static bool add_to_bucket(struct us_code_history *timeline, unsigned level, uint64_t key)
{
    uint32_t *number = us_map_at(&timeline->bucket_numbers, key, level);
    if (!number)
        return false;
    if (*number == US_NONE) {
        if (!us_vec_push(&timeline->buckets, (struct us_code_history_bucket){0}))
            return false;
        *number = (uint32_t)timeline->buckets.count - 1;
    }
    return us_vec_push(&timeline->buckets.items[*number].versions, (uint32_t)timeline->codes.count);
}

bool us_code_history_add(struct us_code_history *timeline, struct us_named_code code)
{
    unsigned level = 0;
    while (level < LEVELS && (code.size - 1) >> shift_of(level))
        level++;
    if (level == LEVELS || timeline->codes.count >= UINT32_MAX / 2)
        return true; /* empty, or larger than any address space */
    if (timeline->codes.count && code.time < timeline->codes.items[timeline->codes.count - 1].time)
        code.time = timeline->codes.items[timeline->codes.count - 1].time;
    timeline->levels |= 1U << level;
    uint64_t first = code.start >> shift_of(level);
    uint64_t last = (code.start + code.size - 1) >> shift_of(level);
    return us_vec_push(&timeline->codes, code) && add_to_bucket(timeline, level, first) &&
           (last == first || add_to_bucket(timeline, level, last));
}

static uint32_t search_bucket(const struct us_code_history *timeline,
                              const struct us_code_history_bucket *bucket, uint64_t address,
                              uint64_t time)
{
    const uint32_t *versions = bucket->versions.items;
    size_t low = 0, high = bucket->versions.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (timeline->codes.items[versions[middle] - 1].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    for (size_t i = low; i && low - i < MAX_NEIGHBOURS; i--) {
        const struct us_named_code *code = &timeline->codes.items[versions[i - 1] - 1];
        if (address - code->start < code->size)
            return versions[i - 1];
    }
    return 0;
}

uint32_t us_code_history_version(const struct us_code_history *timeline, uint64_t address,
                                 uint64_t time)
{
    uint32_t newest = 0;
    for (uint32_t levels = timeline->levels; levels; levels &= levels - 1) {
        unsigned level = (unsigned)__builtin_ctz(levels);
        uint32_t number = us_map_get(&timeline->bucket_numbers, address >> shift_of(level), level);
        if (number == US_NONE)
            continue;
        uint32_t version = search_bucket(timeline, &timeline->buckets.items[number], address, time);
        newest = version > newest ? version : newest;
    }
    return newest;
}

const struct us_named_code *us_code_history_code(const struct us_code_history *timeline,
                                                 uint32_t version)
{
    return version && version <= timeline->codes.count ? &timeline->codes.items[version - 1] : NULL;
}

void us_code_history_free(struct us_code_history *timeline)
{
    for (size_t i = 0; i < timeline->buckets.count; i++)
        us_vec_free(&timeline->buckets.items[i].versions);
    us_vec_free(&timeline->buckets);
    us_vec_free(&timeline->codes);
    us_map_free(&timeline->bucket_numbers);
}
