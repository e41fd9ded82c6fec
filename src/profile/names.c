#include "profile/names.h"

#include "object/symbols/demangle.h"
#include "sys/threads.h"

/* Fewer new locations than this are named before a thread could start. */
enum { WORTH_THREADS = 256 };

enum { RECENT_BITS = 12 };

/* A frame that was located lately. */
struct recent {
    uint64_t site;
    const struct us_region *region;
    uint32_t number_plus_one;
};

/* What one thread needs to name locations. */
struct namer {
    struct us_names *names;
    struct us_arena arena;
    struct us_map shown_numbers; /* by the address of the mangled name */
    US_VEC(const char *) shown;
    pthread_t thread;
    bool failed;
};

struct us_names {
    struct us_names_options options;
    struct us_map numbers;
    US_VEC(struct us_location) locations;
    size_t named_count; /* all before this one have names */
    struct recent recent[1 << RECENT_BITS];
    struct namer namers[US_MAX_JOBS];

    /* While resolving: a list of locations for each binary. */
    US_VEC(uint32_t) list_heads;
    uint32_t *list_next;
    atomic_size_t lists_taken;
};

struct us_names *us_names_create(struct us_names_options options)
{
    struct us_names *names = calloc(1, sizeof *names);
    if (names)
        names->options = options;
    return names;
}

struct us_names_options us_names_wanted(const struct us_pipeline *pipeline, bool lines)
{
    const struct us_pipeline_options *options = us_pipeline_options(pipeline);
    return (struct us_names_options){
        .inlines = !options->no_inline, .lines = lines, .demangle = !options->no_demangle};
}

void us_names_destroy(struct us_names *names)
{
    if (!names)
        return;
    for (size_t i = 0; i < US_MAX_JOBS; i++) {
        us_arena_free(&names->namers[i].arena);
        us_map_free(&names->namers[i].shown_numbers);
        us_vec_free(&names->namers[i].shown);
    }
    us_map_free(&names->numbers);
    us_vec_free(&names->locations);
    us_vec_free(&names->list_heads);
    free(names);
}

static uint64_t binary_of(const struct us_mapping *mapping)
{
    return mapping->has_names ? (uintptr_t)mapping->object : (uintptr_t)mapping->name;
}

void us_names_prefetch(const struct us_names *names, const struct us_frame *frames, size_t count)
{
    for (const struct us_frame *frame = frames; frame < frames + count; frame++)
        if (frame->region)
            us_map_prefetch(&names->numbers, binary_of(us_frame_mapping(frame)),
                            us_frame_site(frame) - frame->region->bias);
}

static uint32_t look_up(struct us_names *names, const struct us_frame *frame, uint64_t time)
{
    const struct us_mapping *mapping = us_frame_mapping(frame);
    uint64_t site = us_frame_site(frame);
    struct us_code_address code = {.address = site};
    uint64_t binary = 0;
    if (mapping) {
        code.address -= mapping->region.bias;
        binary = binary_of(mapping);
        if (mapping->generated)
            code.version = us_object_version(mapping->object, code.address, time);
    }
    if (code.version)
        binary = us_hash_pair(binary, code.version);
    uint32_t *number = us_map_at(&names->numbers, binary, code.address);
    if (!number)
        return US_NONE;
    if (*number == US_NONE &&
        us_vec_push(&names->locations,
                    (struct us_location){.mapping = mapping, .site = site, .code = code}))
        *number = (uint32_t)(names->locations.count - 1);
    return *number;
}

static inline uint32_t locate(struct us_names *names, const struct us_frame *frame, uint64_t time)
{
    uint64_t site = us_frame_site(frame);
    struct recent *recent = &names->recent[site * 0x9e3779b97f4a7c15U >> (64 - RECENT_BITS)];
    if (recent->site == site && recent->region == frame->region && recent->number_plus_one)
        return recent->number_plus_one - 1;
    uint32_t number = look_up(names, frame, time);
    if (!us_frame_is_generated(frame))
        *recent = (struct recent){site, frame->region, number + 1};
    return number;
}

uint32_t us_names_locate(struct us_names *names, const struct us_frame *frame, uint64_t time)
{
    return locate(names, frame, time);
}

bool us_names_locate_all(struct us_names *names, const struct us_frame *frames, size_t count,
                         uint64_t time, uint32_t *numbers)
{
    bool located = true;
    for (size_t i = 0; i < count; i++) {
        numbers[i] = locate(names, &frames[i], time);
        located &= numbers[i] != US_NONE;
    }
    return located;
}

static bool show(struct namer *namer, const struct us_names_options *options, struct us_line *line)
{
    line->function = line->mangled;
    if (!line->mangled || !options->demangle)
        return true;
    uint32_t *number = us_map_at(&namer->shown_numbers, (uintptr_t)line->mangled, 0);
    if (!number)
        return false;
    if (*number == US_NONE) {
        const char *shown = us_demangle(&namer->arena, line->mangled);
        if (!shown || !us_vec_push(&namer->shown, shown))
            return false;
        *number = (uint32_t)(namer->shown.count - 1);
    }
    line->function = namer->shown.items[*number];
    return true;
}

static bool name_location(struct namer *namer, const struct us_names_options *options,
                          struct us_location *location)
{
    struct us_source_line source[US_MAX_INLINE_DEPTH];
    struct us_symbol symbol = {0};
    size_t count = 0;
    if (location->mapping && location->mapping->has_names) {
        struct us_object *object = location->mapping->object;
        if (us_object_symbol(object, location->code, &symbol))
            location->symbol_offset = location->code.address - symbol.start;
        else
            symbol.name = NULL;
        if (options->inlines || options->lines)
            count = us_object_source(object, location->code, options->lines, source);
    }
    if (!count)
        source[count++] = (struct us_source_line){0};
    if (symbol.name)
        source[count - 1].function = symbol.name;
    else if (!options->inlines)
        source[count - 1].function = NULL;
    size_t first = options->inlines ? 0 : count - 1;

    struct us_line *lines = us_arena_alloc(&namer->arena, (count - first) * sizeof *lines);
    if (!lines)
        return false;
    for (size_t i = first; i < count; i++) {
        lines[i - first] = (struct us_line){
            .mangled = source[i].function, .file = source[i].file, .line = source[i].line};
        if (!show(namer, options, &lines[i - first]))
            return false;
    }
    location->lines = lines;
    location->line_count = (uint32_t)(count - first);
    return true;
}

static bool list_by_binary(struct us_names *names)
{
    struct us_map lists = {0};
    bool listed = true;
    names->list_heads.count = 0;
    for (size_t i = names->named_count; i < names->locations.count && listed; i++) {
        const struct us_mapping *mapping = names->locations.items[i].mapping;
        uint32_t *list = us_map_at(&lists, mapping ? (uintptr_t)mapping->object : 0, 0);
        if (list && *list == US_NONE && us_vec_push(&names->list_heads, US_NONE))
            *list = (uint32_t)(names->list_heads.count - 1);
        listed = list && *list != US_NONE;
        if (listed) {
            names->list_next[i] = names->list_heads.items[*list];
            names->list_heads.items[*list] = (uint32_t)i;
        }
    }
    us_map_free(&lists);
    return listed;
}

static void *name_lists(void *argument)
{
    struct namer *namer = argument;
    struct us_names *names = namer->names;
    for (;;) {
        size_t list = atomic_fetch_add(&names->lists_taken, 1);
        if (list >= names->list_heads.count)
            return NULL;
        for (uint32_t i = names->list_heads.items[list]; i != US_NONE; i = names->list_next[i])
            if (!names->locations.items[i].lines &&
                !name_location(namer, &names->options, &names->locations.items[i]))
                namer->failed = true;
    }
}

bool us_names_resolve(struct us_names *names, unsigned jobs)
{
    size_t pending = names->locations.count - names->named_count;
    if (!pending)
        return true;
    names->list_next = calloc(names->locations.count, sizeof *names->list_next);
    bool named = names->list_next && list_by_binary(names);
    if (named) {
        atomic_store(&names->lists_taken, 0);
        unsigned running = 1;
        for (; pending >= WORTH_THREADS && running < jobs && running < US_MAX_JOBS &&
               running < names->list_heads.count;
             running++) {
            struct namer *namer = &names->namers[running];
            namer->names = names;
            if (!us_thread_start(&namer->thread, name_lists, namer, NULL))
                break;
        }
        names->namers[0].names = names;
        name_lists(&names->namers[0]);
        for (unsigned i = 0; i < running; i++) {
            if (i)
                pthread_join(names->namers[i].thread, NULL);
            named &= !names->namers[i].failed;
        }
    }
    free(names->list_next);
    names->list_next = NULL;
    if (named)
        names->named_count = names->locations.count;
    return named;
}

const struct us_location *us_names_frame(struct us_names *names, const struct us_frame *frame,
                                         uint64_t time)
{
    uint32_t number = us_names_locate(names, frame, time);
    if (number == US_NONE)
        return NULL;
    struct us_location *location = &names->locations.items[number];
    return location->lines || name_location(&names->namers[0], &names->options, location) ? location
                                                                                          : NULL;
}

const struct us_location *us_names_locations(const struct us_names *names, size_t *count)
{
    *count = names->locations.count;
    return names->locations.items;
}
