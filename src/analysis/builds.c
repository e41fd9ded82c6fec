#include "analysis/builds.h"

#include "sys/file.h"

#include <ctype.h>

enum { BEFORE = 1, AFTER = 2, BOTH = BEFORE | AFTER };

#define GENERATED_LABEL "[generated code]"

static unsigned side_of(const struct us_builds *builds, size_t tally)
{
    return tally < builds->before_count ? BEFORE : AFTER;
}

static bool add_bits(struct us_map *map, uint64_t key, unsigned bits)
{
    uint32_t *known = us_map_at(map, key, 0);
    if (known)
        *known = (*known == US_NONE ? 0 : *known) | bits;
    return known;
}

static bool is_file(const struct us_binary *binary)
{
    return binary && binary->object && us_object_key(binary->object)->kind == US_OBJECT_FILE;
}

static bool is_generated(const struct us_binary *binary)
{
    return binary && binary->object &&
           (us_object_key(binary->object)->kind == US_OBJECT_JIT ||
            strncmp(us_base_name(binary->name), "jitted-", strlen("jitted-")) == 0);
}

static uint64_t hash_name(const struct us_binary *binary, bool without_digits)
{
    uint64_t hash = without_digits;
    for (const char *at = us_base_name(binary->name); *at; at++)
        if (!without_digits || !(isdigit((unsigned char)*at) || *at == '.'))
            hash = us_hash_pair(hash, (unsigned char)*at);
    return hash;
}

/* The files of both sides, each name once. */
struct files {
    US_VEC(struct file {
        const struct us_binary *binary;
        unsigned sides;
        const struct file *partner; /* on the other side, under another name */
    })
    all;
    struct us_map numbers;
};

static bool note_file(struct files *files, const struct us_binary *binary, unsigned side)
{
    uint32_t *number = us_map_at(&files->numbers, hash_name(binary, false), 0);
    if (number && *number == US_NONE && us_vec_push(&files->all, (struct file){.binary = binary}))
        *number = (uint32_t)files->all.count - 1;
    if (!number || *number == US_NONE)
        return false;
    files->all.items[*number].sides |= side;
    return true;
}

/* First by names that differ only in their numbers, then if one file is left on each side. */
static bool pair_files(struct files *files)
{
    struct us_map by_stem = {0};
    struct file *all = files->all.items, *left[BOTH] = {0};
    size_t left_count[BOTH] = {0};
    for (size_t i = 0; i < files->all.count; i++) {
        uint32_t *first =
            all[i].sides == BOTH ? NULL : us_map_at(&by_stem, hash_name(all[i].binary, true), 0);
        if (all[i].sides != BOTH && !first) {
            us_map_free(&by_stem);
            return false;
        }
        if (first && *first == US_NONE) {
            *first = (uint32_t)i;
        } else if (first) {
            all[i].partner = &all[*first];
            all[*first].partner = &all[*first];
        }
    }
    us_map_free(&by_stem);
    for (size_t i = 0; i < files->all.count; i++)
        if (all[i].sides != BOTH && !all[i].partner) {
            left[all[i].sides] = &all[i];
            left_count[all[i].sides]++;
        }
    if (left_count[BEFORE] == 1 && left_count[AFTER] == 1)
        left[BEFORE]->partner = left[AFTER]->partner = left[AFTER];
    return true;
}

/* Addresses mean the same only in the same build. */
static bool have_one_build(const struct files *files, const struct file *partner)
{
    struct us_build_id id = us_object_build_id(partner->binary->object);
    for (size_t i = 0; id.size && i < files->all.count; i++) {
        const struct file *file = &files->all.items[i];
        if (file->partner != partner)
            continue;
        struct us_build_id other = us_object_build_id(file->binary->object);
        if (!us_build_id_equal(&id, &other))
            return false;
    }
    return id.size;
}

static bool relabel(const struct files *files, const struct us_location *location,
                    struct us_map *done, struct us_arena *texts)
{
    const struct us_line *line = us_location_physical(location);
    struct us_label *label = (struct us_label *)line->label;
    if (line->function || !(is_file(location->binary) || is_generated(location->binary)) ||
        us_map_get(done, (uintptr_t)label, 0) != US_NONE)
        return true;
    if (is_generated(location->binary)) {
        label->text = label->name = GENERATED_LABEL;
        return true;
    }
    uint32_t number = us_map_get(&files->numbers, hash_name(location->binary, false), 0);
    const struct file *partner =
        number < files->all.count ? files->all.items[number].partner : NULL;
    if (!partner)
        return true;
    const char *name = us_base_name(partner->binary->name), *offset = strrchr(label->text, '+');
    label->text = label->name = offset && *label->text != '[' && have_one_build(files, partner)
                                    ? us_arena_format(texts, "%s%s", name, offset)
                                    : us_arena_format(texts, "[%s]", name);
    return label->text && add_bits(done, (uintptr_t)label, 0);
}

bool us_builds_match_unnamed(const struct us_builds *builds, struct us_arena *texts)
{
    struct files files = {0};
    struct us_map done = {0};
    bool matched = true;
    /* The newer side goes first, and so lends its names. Stacks come in the same order for any
     * number of jobs, which locations do not. */
    for (size_t i = builds->count; i-- > 0;) {
        const struct us_tally *tally = builds->tallies[i];
        const struct us_binary *last = NULL;
        for (size_t row = 0; matched && row < tally->rows.count; row++)
            for (uint32_t at = tally->rows.items[row].node; matched && at != US_NONE;
                 at = tally->nodes.items[at].parent) {
                const struct us_binary *binary =
                    tally->locations[tally->nodes.items[at].location].binary;
                if (binary != last && is_file(binary) && !is_generated(binary))
                    matched = note_file(&files, binary, side_of(builds, i));
                last = binary;
            }
    }
    matched = matched && pair_files(&files);
    for (size_t i = 0; i < builds->count; i++) {
        const struct us_tally *tally = builds->tallies[i];
        for (size_t node = 0; matched && node < tally->nodes.count; node++)
            matched =
                relabel(&files, &tally->locations[tally->nodes.items[node].location], &done, texts);
    }
    us_vec_free(&files.all);
    us_map_free(&files.numbers);
    us_map_free(&done);
    return matched;
}

/* For each function: the sides on which calls are inlined into it, and above those bits, the sides
 * on which its binary tells of no inlined calls. */
static bool note_functions(struct us_map *functions, const struct us_tally *tally, unsigned side,
                           bool *differ)
{
    struct us_map described = {0};
    bool noted = true;
    for (size_t i = 0; noted && i < tally->location_count; i++)
        if (tally->locations[i].line_count > 1 || tally->locations[i].lines->definition)
            noted = add_bits(&described, (uintptr_t)tally->locations[i].binary, 0);
    for (size_t i = 0; noted && i < tally->location_count; i++) {
        const struct us_location *location = &tally->locations[i];
        const char *name = us_location_physical(location)->label->text;
        uint64_t key = us_hash_bytes(name, strlen(name));
        bool plain = us_map_get(&described, (uintptr_t)location->binary, 0) == US_NONE;
        noted = add_bits(functions, key, plain ? side << 2 : location->line_count > 1 ? side : 0);
        uint32_t bits = noted ? us_map_get(functions, key, 0) : 0;
        *differ |=
            ((bits & BEFORE) && (bits & AFTER << 2)) || ((bits & AFTER) && (bits & BEFORE << 2));
    }
    us_map_free(&described);
    return noted;
}

bool us_builds_differ_in_debug_info(const struct us_builds *builds, bool *differ)
{
    struct us_map functions = {0};
    bool noted = true;
    *differ = false;
    for (size_t i = 0; noted && i < builds->count; i++)
        noted = note_functions(&functions, builds->tallies[i], side_of(builds, i), differ);
    us_map_free(&functions);
    return noted;
}
