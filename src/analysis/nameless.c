#include "analysis/nameless.h"

#include "object/details.h"
#include "object/symbols/spelling.h"

/* As views have it: a symbol, debug information, or an indirect function that it implements. */
static bool has_name(const struct us_mapping *mapping, const struct us_sample *sample)
{
    struct us_object *object = mapping->object;
    struct us_code_address at = {us_frame_site(sample->frames) - mapping->region.bias, 0};
    if (mapping->generated)
        at.version = us_object_version(object, at.address, sample->fields.time);
    struct us_symbol symbol;
    if (us_object_symbol(object, at, &symbol))
        return true;
    struct us_source_line lines[US_MAX_INLINE_DEPTH];
    size_t count = us_object_source(object, at, false, lines);
    if (count && lines[count - 1].function)
        return true;
    const struct us_symtab *symtab = us_object_symbols(object);
    struct us_function function;
    if (!symtab || !us_object_function(object, at, &function))
        return false;
    struct us_spellings spellings;
    us_spell_function(symtab, function.start, &spellings);
    return spellings.count;
}

static bool is_named_by_runtime(const struct us_sample *sample)
{
    struct us_stored_frames frames;
    return !sample->kernel_count && us_frame_is_generated(sample->frames) &&
           us_sample_interpreted(sample, &frames) && frames.count;
}

bool us_nameless_count(struct us_nameless *nameless, const struct us_sample *sample)
{
    if (!sample->frame_count || is_named_by_runtime(sample))
        return true;
    const struct us_mapping *mapping = us_frame_mapping(sample->frames);
    if (mapping && mapping->has_names && has_name(mapping, sample))
        return true;
    bool in_kernel = sample->kernel_count;
    uint32_t *number = us_map_at(&nameless->numbers, in_kernel,
                                 mapping ? us_hash_bytes(mapping->name, strlen(mapping->name)) : 0);
    if (number && *number == US_NONE &&
        us_vec_push(&nameless->binaries, (struct us_nameless_binary){mapping, in_kernel, 0}))
        *number = (uint32_t)nameless->binaries.count - 1;
    if (!number || *number == US_NONE)
        return false;
    nameless->binaries.items[*number].samples++;
    nameless->samples++;
    return true;
}

static int most_samples_first(const void *left_pointer, const void *right_pointer)
{
    const struct us_nameless_binary *left = left_pointer, *right = right_pointer;
    if (left->samples != right->samples)
        return left->samples > right->samples ? -1 : 1;
    return strcmp(left->mapping ? left->mapping->name : "",
                  right->mapping ? right->mapping->name : "");
}

void us_nameless_sort(struct us_nameless *nameless)
{
    if (nameless->binaries.count)
        qsort(nameless->binaries.items, nameless->binaries.count, sizeof *nameless->binaries.items,
              most_samples_first);
}

void us_nameless_free(struct us_nameless *nameless)
{
    us_vec_free(&nameless->binaries);
    us_map_free(&nameless->numbers);
}
