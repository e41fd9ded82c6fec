/* Sends each question to the object's kind. */
#include "object/object.h"

#include "object/kind.h"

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

const struct us_object_key *us_object_key(const struct us_object *object)
{
    return &object->key;
}

enum us_object_state us_object_state(struct us_object *object)
{
    return object->operations->state(object);
}

struct us_build_id us_object_build_id(struct us_object *object)
{
    return object->key.build_id.size || !object->operations->build_id
               ? object->key.build_id
               : object->operations->build_id(object);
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

bool us_object_symbol(struct us_object *object, struct us_code_address at, struct us_symbol *symbol)
{
    return object->operations->symbol(object, at, symbol);
}

size_t us_object_source(struct us_object *object, struct us_code_address at, bool want_lines,
                        struct us_source_line lines[US_MAX_INLINE_DEPTH])
{
    return object->operations->source(object, at, want_lines, lines);
}

bool us_object_save(struct us_object *object, struct us_error *error)
{
    return !object->finder->options.buildid_dir || object->operations->save(object, error);
}
