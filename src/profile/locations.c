#include "profile/locations.h"

#include "base/table.h"
#include "sys/read_mostly.h"

enum { FIRST_SLOTS = 1 << 10, KNOWN_MAPPINGS = 256, AT_ONCE = 32 };

struct binary {
    struct us_binary binary;
    struct us_object *held; /* one of a live store, which must then outlive us */
    uint32_t number;        /* from one */
    atomic_bool being_read;
};

struct key {
    uint64_t address;
    struct binary *binary; /* null when unmapped */
    uint32_t version;
    bool stands_in;
};

/* The key of an address whose code never changes. */
struct slot {
    uint64_t address;
    uint32_t tag;
    _Atomic uint32_t number_plus_one;
};

struct worker {
    struct known_mapping {
        uint64_t serial;
        struct binary *binary;
    } known[KNOWN_MAPPINGS];
    struct us_namer namer;
    struct binary *languages[US_LANGUAGE_COUNT];
};

struct us_locations {
    struct us_locations_options options;
    struct us_read_mostly lock;
    struct worker *workers;
    struct slot *slots;
    size_t mask;
    char padding[US_APART];

    /* The writer's. */
    size_t slots_used;
    struct us_map versioned;
    US_VEC(struct us_location) all;
    size_t named_count; /* all before this one have names */
    struct us_strings text;
    struct us_strings binary_keys;
    US_VEC(struct binary *) binaries; /* by the number of their key */
    struct us_map by_start;           /* the locations that have only a symbol to describe them */
    struct us_strings descriptions;
    US_VEC(uint32_t) described; /* the location for each of those */
    struct us_arena arena;
};

struct us_locations *us_locations_create(struct us_locations_options options)
{
    struct us_locations *locations = calloc(1, sizeof *locations);
    if (!locations)
        return NULL;
    options.workers += !options.workers;
    locations->options = options;
    locations->workers = calloc(options.workers, sizeof *locations->workers);
    locations->slots = calloc(FIRST_SLOTS, sizeof *locations->slots);
    locations->mask = FIRST_SLOTS - 1;
    if (locations->workers && locations->slots &&
        us_read_mostly_init(&locations->lock, options.workers))
        return locations;
    us_locations_destroy(locations);
    return NULL;
}

void us_locations_destroy(struct us_locations *locations)
{
    if (!locations)
        return;
    for (size_t i = 0; locations->workers && i < locations->options.workers; i++)
        us_namer_free(&locations->workers[i].namer);
    us_read_mostly_free(&locations->lock);
    free(locations->workers);
    free(locations->slots);
    us_map_free(&locations->versioned);
    us_vec_free(&locations->all);
    us_strings_free(&locations->text);
    us_strings_free(&locations->binary_keys);
    for (size_t i = 0; i < locations->binaries.count; i++)
        us_object_release(locations->binaries.items[i]->held);
    us_vec_free(&locations->binaries);
    us_map_free(&locations->by_start);
    us_strings_free(&locations->descriptions);
    us_vec_free(&locations->described);
    us_arena_free(&locations->arena);
    free(locations);
}

/* For the writer. Null when memory runs out. */
static struct binary *intern_binary(struct us_locations *locations, struct us_binary seen)
{
    seen.name = us_strings_intern(&locations->text, seen.name);
    const uint64_t key[] = {(uintptr_t)seen.name, (uintptr_t)seen.object, seen.has_names,
                            seen.start - seen.bias, seen.end - seen.start};
    if (!seen.name || !us_vec_reserve(&locations->binaries, locations->binaries.count + 1))
        return NULL;
    uint32_t number = us_strings_number(&locations->binary_keys, (const char *)key, sizeof key);
    if (number == US_NONE || number > locations->binaries.count)
        return NULL;
    if (number == locations->binaries.count) {
        struct binary *added = us_arena_alloc(&locations->arena, sizeof *added);
        if (!added)
            return NULL;
        added->binary = seen;
        added->held = us_object_is_live(seen.object) ? us_object_retain(seen.object) : NULL;
        added->number = number + 1;
        locations->binaries.items[locations->binaries.count++] = added;
    }
    struct us_binary *known = &locations->binaries.items[number]->binary;
    if (seen.mapping_serial < known->mapping_serial) {
        known->mapping_serial = seen.mapping_serial;
        known->start = seen.start;
        known->end = seen.end;
        known->file_offset = seen.file_offset;
        known->bias = seen.bias;
    }
    return locations->binaries.items[number];
}

static struct binary *binary_of(struct us_locations *locations, struct worker *worker,
                                const struct us_mapping *mapping)
{
    struct known_mapping *known = &worker->known[mapping->serial % KNOWN_MAPPINGS];
    if (known->serial == mapping->serial && known->binary)
        return known->binary;
    us_start_writing(&locations->lock);
    known->serial = mapping->serial;
    known->binary = intern_binary(locations, (struct us_binary){.name = mapping->name,
                                                                .object = mapping->object,
                                                                .has_names = mapping->has_names,
                                                                .generated = mapping->generated,
                                                                .start = mapping->region.start,
                                                                .end = mapping->region.end,
                                                                .file_offset = mapping->file_offset,
                                                                .bias = mapping->region.bias,
                                                                .mapping_serial = mapping->serial});
    us_stop_writing(&locations->lock);
    return known->binary;
}

static uint32_t tag_of(const struct key *key)
{
    return (key->binary ? key->binary->number << 1 : 0) | key->stands_in;
}

static size_t hash_of(uint64_t address, uint32_t tag)
{
    return (size_t)((address + ((uint64_t)tag << 28)) * 0x9e3779b97f4a7c15U >> 32);
}

/* The key's slot, or the free one where it would go. */
static inline struct slot *probe(struct slot *slots, size_t mask, uint64_t address, uint32_t tag,
                                 uint32_t *number)
{
    for (size_t index = hash_of(address, tag);; index++) {
        struct slot *slot = &slots[index & mask];
        *number = atomic_load_explicit(&slot->number_plus_one, memory_order_acquire) - 1;
        if (*number == US_NONE || (slot->address == address && slot->tag == tag))
            return slot;
    }
}

static void fill(struct slot *slot, uint64_t address, uint32_t tag, uint32_t number)
{
    slot->address = address;
    slot->tag = tag;
    atomic_store_explicit(&slot->number_plus_one, number + 1, memory_order_release);
}

static bool grow(struct us_locations *locations)
{
    size_t mask = locations->mask * 2 + 1;
    struct slot *old = locations->slots, *slots = us_table_alloc(mask + 1, sizeof *slots);
    if (!slots)
        return false;
    for (struct slot *slot = old; slot <= old + locations->mask; slot++) {
        uint32_t number = atomic_load_explicit(&slot->number_plus_one, memory_order_relaxed), none;
        if (number)
            fill(probe(slots, mask, slot->address, slot->tag, &none), slot->address, slot->tag,
                 number - 1);
    }
    us_exclude_readers(&locations->lock);
    locations->slots = slots;
    locations->mask = mask;
    us_admit_readers(&locations->lock);
    free(old);
    return true;
}

/* For the writer, as are the next three. */
static uint32_t look_up(const struct us_locations *locations, const struct key *key)
{
    uint32_t number;
    if (key->version)
        return us_map_get(&locations->versioned, key->address,
                          (uint64_t)key->version << 32 | tag_of(key));
    probe(locations->slots, locations->mask, key->address, tag_of(key), &number);
    return number;
}

static bool publish(struct us_locations *locations, const struct key *key, uint32_t number)
{
    if (key->version) {
        uint32_t *place = us_map_at(&locations->versioned, key->address,
                                    (uint64_t)key->version << 32 | tag_of(key));
        if (place)
            *place = number;
        return place;
    }
    if (locations->slots_used > locations->mask / 8 * 5 && !grow(locations))
        return false;
    uint32_t none;
    fill(probe(locations->slots, locations->mask, key->address, tag_of(key), &none), key->address,
         tag_of(key), number);
    locations->slots_used++;
    return true;
}

static uint32_t append(struct us_locations *locations, const struct us_location *location)
{
    return locations->all.count < US_NONE - 1 && us_vec_push(&locations->all, *location)
               ? (uint32_t)locations->all.count - 1
               : US_NONE;
}

/* A description, and what else tells two locations apart when their addresses do not. */
struct named_key {
    uint64_t tag;
    struct us_description description;
};

static uint32_t append_unless_named_alike(struct us_locations *locations,
                                          const struct us_location *location,
                                          const struct named_key *key)
{
    const struct us_line *line = key->description.lines;
    if (key->description.count == 1 && !line->file && !line->line && !line->definition &&
        !location->code.version && location->has_start) {
        uint32_t *number =
            us_map_at(&locations->by_start, key->description.function_start, key->tag);
        if (number && *number == US_NONE)
            *number = append(locations, location);
        return number ? *number : US_NONE;
    }
    uint32_t alike = us_strings_number(&locations->descriptions, (const char *)key,
                                       sizeof key->tag + us_description_size(&key->description));
    if (alike < locations->described.count)
        return locations->described.items[alike];
    uint32_t number = alike == locations->described.count ? append(locations, location) : US_NONE;
    return number != US_NONE && us_vec_push(&locations->described, number) ? number : US_NONE;
}

/* The first name from a binary can take long, as its debug information is inflated. Other workers
 * do not wait for that: they go on unwinding, and leave their locations to be named at the end. */
static bool try_to_describe(const struct us_locations *locations, struct binary *binary,
                            struct us_location *location, struct us_description *description)
{
    if (!locations->options.name_at_once ||
        (binary && atomic_exchange_explicit(&binary->being_read, true, memory_order_relaxed)))
        return false;
    us_describe(&locations->options.names, location, description);
    if (binary)
        atomic_store_explicit(&binary->being_read, false, memory_order_relaxed);
    return true;
}

static struct us_location location_of(const struct key *key)
{
    return (struct us_location){.binary = key->binary ? &key->binary->binary : NULL,
                                .code = {key->address, key->version},
                                .stands_in = key->stands_in};
}

static uint32_t find_as_writer(struct us_locations *locations, const struct key *key)
{
    us_start_writing(&locations->lock);
    uint32_t number = look_up(locations, key);
    us_stop_writing(&locations->lock);
    return number;
}

static uint32_t add(struct us_locations *locations, struct worker *worker, const struct key *key)
{
    uint32_t number = key->version ? find_as_writer(locations, key) : US_NONE;
    if (number != US_NONE)
        return number;
    struct us_location location = location_of(key);
    struct named_key named;
    named.tag = tag_of(key);
    bool described = try_to_describe(locations, key->binary, &location, &named.description);

    us_start_writing(&locations->lock);
    size_t new_number = locations->all.count;
    number = look_up(locations, key);
    if (number == US_NONE) {
        number = described && locations->options.by_name
                     ? append_unless_named_alike(locations, &location, &named)
                     : append(locations, &location);
        if (number != US_NONE && !publish(locations, key, number))
            number = US_NONE;
    }
    us_stop_writing(&locations->lock);
    if (!described || number != new_number)
        return number;

    if (!us_name(&worker->namer, &locations->options.names, &named.description, &location))
        return US_NONE;
    us_start_writing(&locations->lock);
    locations->all.items[number] = location;
    us_stop_writing(&locations->lock);
    return number;
}

static bool make_keys(struct us_locations *locations, struct worker *worker,
                      const struct us_frame *frames, size_t count, uint64_t time, struct key *keys)
{
    for (size_t i = 0; i < count; i++) {
        const struct us_mapping *mapping = us_frame_mapping(&frames[i]);
        struct key *key = &keys[i];
        *key = (struct key){us_frame_site(&frames[i]), .stands_in = frames[i].stands_in};
        if (!mapping)
            continue;
        key->address -= mapping->region.bias;
        key->binary = i && frames[i - 1].region == frames[i].region
                          ? key[-1].binary
                          : binary_of(locations, worker, mapping);
        if (!key->binary)
            return false;
        if (mapping->generated)
            key->version = us_object_version(mapping->object, key->address, time);
    }
    return true;
}

static bool locate_few(struct us_locations *locations, unsigned worker,
                       const struct us_frame *frames, size_t count, uint64_t time,
                       uint32_t *numbers)
{
    struct key keys[AT_ONCE];
    if (!make_keys(locations, &locations->workers[worker], frames, count, time, keys))
        return false;
    us_start_reading(&locations->lock, worker);
    struct slot *slots = locations->slots;
    size_t mask = locations->mask;
    for (size_t i = 1; i < count; i++)
        __builtin_prefetch(&slots[hash_of(keys[i].address, tag_of(&keys[i])) & mask]);
    for (size_t i = 0; i < count; i++) {
        numbers[i] = US_NONE;
        if (!keys[i].version)
            probe(slots, mask, keys[i].address, tag_of(&keys[i]), &numbers[i]);
    }
    us_stop_reading(&locations->lock, worker);
    for (size_t i = 0; i < count; i++)
        if (numbers[i] == US_NONE &&
            (numbers[i] = add(locations, &locations->workers[worker], &keys[i])) == US_NONE)
            return false;
    return true;
}

bool us_locate(struct us_locations *locations, unsigned worker, const struct us_frame *frames,
               size_t count, uint64_t time, uint32_t *numbers)
{
    for (size_t at = 0; at < count; at += AT_ONCE)
        if (!locate_few(locations, worker, frames + at, count - at < AT_ONCE ? count - at : AT_ONCE,
                        time, numbers + at))
            return false;
    return true;
}

/* For the writer. */
static uint32_t add_interpreted(struct us_locations *locations, const struct key *key,
                                const struct us_runtime_function *function, uint32_t line)
{
    uint32_t number = look_up(locations, key);
    if (number != US_NONE)
        return number;
    struct us_location location = location_of(key);
    location.interpreted = function = us_function_copy(&locations->arena, function);
    location.lines = us_arena_alloc(&locations->arena, sizeof *location.lines);
    if (!function || !location.lines)
        return US_NONE;
    bool has_file = locations->options.names.lines && *function->file;
    location.lines[0] = (struct us_line){.function = function->name,
                                         .file = has_file ? function->file : NULL,
                                         .line = line,
                                         .definition = (uint32_t)function->id};
    location.line_count = 1;
    location.has_start = true;
    location.symbol_offset = key->address - function->id;
    number = append(locations, &location);
    return number != US_NONE && publish(locations, key, number) ? number : US_NONE;
}

bool us_locate_interpreted(struct us_locations *locations, unsigned worker,
                           enum us_language language, struct us_stored_frame frame,
                           uint32_t *number)
{
    struct binary **binary = &locations->workers[worker].languages[language];
    uint32_t line = locations->options.names.lines ? frame.line : 0;
    struct key key = {.address = us_hash_pair(frame.function, line), .binary = *binary};
    us_start_reading(&locations->lock, worker);
    probe(locations->slots, locations->mask, key.address, tag_of(&key), number);
    us_stop_reading(&locations->lock, worker);
    if (*binary && *number != US_NONE)
        return true;
    const struct us_runtime_function *function =
        us_functions_find(locations->options.names.functions, frame.function, language);
    us_start_writing(&locations->lock);
    key.binary = *binary =
        intern_binary(locations, (struct us_binary){.name = us_language_binary(language)});
    *number = *binary ? add_interpreted(locations, &key, function, line) : US_NONE;
    us_stop_writing(&locations->lock);
    return *number != US_NONE;
}

const struct us_names_options *us_locations_naming(const struct us_locations *locations)
{
    return &locations->options.names;
}

static bool copy_text(struct us_locations *locations, const char **text)
{
    return !*text || (*text = us_strings_intern(&locations->text, *text));
}

uint32_t us_locations_import(struct us_locations *locations, const struct us_location *location)
{
    struct key key = {location->code.address, NULL, location->code.version, location->stands_in};
    if (location->binary && !(key.binary = intern_binary(locations, *location->binary)))
        return US_NONE;
    if (location->interpreted)
        return add_interpreted(locations, &key, location->interpreted, location->lines->line);
    uint32_t number = look_up(locations, &key);
    if (number != US_NONE)
        return number;
    struct us_location copy = *location;
    copy.binary = location_of(&key).binary;
    if (location->lines) {
        struct us_line *lines = us_arena_alloc(&locations->arena, copy.line_count * sizeof *lines);
        if (!lines)
            return US_NONE;
        /* Only what was demangled belongs to the other table; the rest is the object's. */
        for (uint32_t i = 0; i < copy.line_count; i++) {
            lines[i] = location->lines[i];
            if (lines[i].function != lines[i].mangled && !copy_text(locations, &lines[i].function))
                return US_NONE;
        }
        copy.lines = lines;
    }
    number = append(locations, &copy);
    return number != US_NONE && publish(locations, &key, number) ? number : US_NONE;
}

const struct us_location *us_locations_named(struct us_locations *locations, uint32_t number)
{
    struct us_location *location = &locations->all.items[number];
    if (location->lines)
        return location;
    const struct us_names_options *options = &locations->options.names;
    struct us_description description;
    us_describe(options, location, &description);
    return us_name(&locations->workers[0].namer, options, &description, location) ? location : NULL;
}

const struct us_location *us_locations_frame(struct us_locations *locations,
                                             const struct us_frame *frame, uint64_t time)
{
    uint32_t number;
    return us_locate(locations, 0, frame, 1, time, &number) ? us_locations_named(locations, number)
                                                            : NULL;
}

bool us_locations_name_all(struct us_locations *locations)
{
    for (; locations->named_count < locations->all.count; locations->named_count++)
        if (!us_locations_named(locations, (uint32_t)locations->named_count))
            return false;
    return true;
}

const struct us_location *us_locations_all(const struct us_locations *locations, size_t *count)
{
    *count = locations->all.count;
    return locations->all.items;
}
