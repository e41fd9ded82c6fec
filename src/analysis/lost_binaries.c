#include "analysis/lost_binaries.h"

static bool count_mapping(struct us_lost_binaries *lost, const struct us_mapping *mapping)
{
    enum us_end cause =
        mapping->region.kind == US_REGION_NO_BINARY ? US_END_NO_BINARY : US_END_WRONG_BINARY;
    uint32_t *number =
        us_map_at(&lost->numbers, cause, us_hash_bytes(mapping->name, strlen(mapping->name)));
    if (number && *number == US_NONE &&
        us_vec_push(&lost->all, (struct us_lost_binary){mapping, .cause = cause}))
        *number = (uint32_t)lost->all.count - 1;
    if (!number || *number == US_NONE)
        return false;
    struct us_lost_binary *binary = &lost->all.items[*number];
    binary->samples += binary->last_sample != lost->samples_seen;
    binary->last_sample = lost->samples_seen;
    return true;
}

bool us_lost_binaries_count(struct us_lost_binaries *lost, const struct us_sample *sample)
{
    lost->samples_seen++;
    for (uint32_t i = sample->kernel_count; i < sample->frame_count; i++) {
        const struct us_mapping *mapping = us_frame_mapping(&sample->frames[i]);
        if (mapping && us_mapping_is_lost(mapping) && !count_mapping(lost, mapping))
            return false;
    }
    return true;
}

static int most_samples_first(const void *left_pointer, const void *right_pointer)
{
    const struct us_lost_binary *left = left_pointer, *right = right_pointer;
    if (left->samples != right->samples)
        return left->samples > right->samples ? -1 : 1;
    int order = strcmp(left->mapping->name, right->mapping->name);
    return order ? order : (int)left->cause - (int)right->cause;
}

void us_lost_binaries_sort(struct us_lost_binaries *lost)
{
    if (lost->all.count)
        qsort(lost->all.items, lost->all.count, sizeof *lost->all.items, most_samples_first);
}

void us_lost_binaries_free(struct us_lost_binaries *lost)
{
    us_vec_free(&lost->all);
    us_map_free(&lost->numbers);
}
