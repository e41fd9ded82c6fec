/* Sends each question to the object's kind. */
#include "object/object.h"

#include "object/kind.h"
#include "object/own_id.h"

#include <inttypes.h>

#define SEALED_REPLACED ".replaced/%016" PRIx64

struct us_object *us_object_retain(struct us_object *object)
{
    if (object)
        atomic_fetch_add_explicit(&object->references, 1, memory_order_relaxed);
    return object;
}

void us_object_release(struct us_object *object)
{
    if (object)
        atomic_fetch_sub_explicit(&object->references, 1, memory_order_release);
}

size_t us_object_holders(const struct us_object *object)
{
    return atomic_load_explicit(&object->references, memory_order_acquire);
}

bool us_object_is_live(const struct us_object *object)
{
    return object && object->finder->options.live;
}

bool us_object_mark(struct us_object *object, uint64_t mark)
{
    bool is_new = object->mark != mark;
    object->mark = mark;
    return is_new;
}

const struct us_object_key *us_object_key(const struct us_object *object)
{
    return &object->key;
}

enum us_object_state us_object_state(struct us_object *object)
{
    return object->operations->state(object);
}

struct us_build_id us_object_id(struct us_object *object)
{
    return object->key.build_id.size || !object->operations->id ? object->key.build_id
                                                                : object->operations->id(object);
}

struct us_build_id us_object_build_id(struct us_object *object)
{
    struct us_build_id id = us_object_id(object);
    return us_is_own_id(&id) ? (struct us_build_id){0} : id;
}

const struct us_file_facts *us_object_file(struct us_object *object, bool *at_its_path)
{
    return object->operations->file ? object->operations->file(object, at_its_path) : NULL;
}

enum us_file_role us_object_role(struct us_object *object, uint64_t file_offset,
                                 uint64_t *member_offset)
{
    return object->operations->role ? object->operations->role(object, file_offset, member_offset)
                                    : US_FILE_IS_BINARY;
}

void us_object_note_missed(struct us_object *object)
{
    atomic_store(&object->is_missed, true);
}

bool us_object_is_missed(const struct us_object *object)
{
    return atomic_load(&object->is_missed);
}

void us_object_note_replaced(struct us_object *object, uint64_t mapping)
{
    char path[PATH_MAX];
    us_path(path, SEALED_REPLACED, mapping);
    us_finder_note_file(object->finder, path, (struct us_bytes){0});
}

bool us_object_was_replaced(struct us_object *object, uint64_t mapping)
{
    char path[PATH_MAX];
    const struct us_store_options *options = &object->finder->options;
    return options->sealed && us_path(path, "%s/" SEALED_REPLACED, options->symfs, mapping) &&
           us_is_readable(path);
}

struct us_module *us_object_module(struct us_object *object)
{
    return object->operations->module ? object->operations->module(object) : NULL;
}

bool us_object_bias(struct us_object *object, uint64_t start, uint64_t length, uint64_t file_offset,
                    uint64_t *bias)
{
    *bias = 0;
    return !object->operations->bias ||
           object->operations->bias(object, start, length, file_offset, bias);
}

uint32_t us_object_version(struct us_object *object, uint64_t address, uint64_t time)
{
    return object->operations->version ? object->operations->version(object, address, time) : 0;
}

bool us_object_describe(struct us_object *object, struct us_generated_site site,
                        struct us_generated_code *code)
{
    return object->operations->describe && object->operations->describe(object, site, code);
}

bool us_object_symbol(struct us_object *object, struct us_code_address at, struct us_symbol *symbol)
{
    return object->operations->symbol(object, at, symbol);
}

size_t us_object_source(struct us_object *object, struct us_code_address at, bool want_lines,
                        struct us_source_line lines[US_MAX_INLINE_DEPTH])
{
    return object->operations->source(object, at, want_lines, lines);
}

void us_object_watch(struct us_object *object)
{
    if (object->operations->watch)
        object->operations->watch(object);
}

bool us_object_save(struct us_object *object, struct us_saving *saving, struct us_error *error)
{
    return object->operations->save(object, saving, error);
}
