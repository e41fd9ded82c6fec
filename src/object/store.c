/* Keeps one object for each distinct binary. */
#include "object/jit/jit.h"
#include "object/kernel/kernel.h"
#include "object/object.h"
#include "object/user_code.h"

struct us_store {
    struct us_finder finder;
    struct us_kernel kernel;
    US_VEC(struct us_object *) objects;
    struct us_map object_numbers;
};

struct us_store *us_store_create(const struct us_store_options *options, struct us_error *error)
{
    struct us_store *store = calloc(1, sizeof *store);
    if (!store) {
        us_fail_memory(error);
        return NULL;
    }
    us_kernel_init(&store->kernel, &store->finder);
    if (us_finder_init(&store->finder, options, error))
        return store;
    us_store_destroy(store);
    return NULL;
}

void us_store_destroy(struct us_store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < store->objects.count; i++)
        us_object_destroy(store->objects.items[i]);
    us_vec_free(&store->objects);
    us_map_free(&store->object_numbers);
    us_kernel_free(&store->kernel);
    us_finder_free(&store->finder);
    free(store);
}

bool us_store_out_of_memory(const struct us_store *store)
{
    return atomic_load(&store->finder.diagnostics.out_of_memory);
}

void us_store_use_monotonic_clock(struct us_store *store)
{
    store->finder.monotonic_clock = true;
}

bool us_store_add_kernel_symbol_at(struct us_store *store, uint64_t address, uint64_t size,
                                   const char *name, uint64_t time)
{
    return us_kernel_announce(&store->kernel,
                              (struct us_named_code){address, size, time, .name = name});
}

bool us_object_add_jitdump(struct us_object *object, const char *path)
{
    return object->key.kind != US_OBJECT_JIT || us_jit_add_dump(object, path);
}

bool us_store_files(struct us_store *store,
                    bool (*take)(void *context, const char *path, struct us_bytes bytes),
                    void *context)
{
    return us_finder_files(&store->finder, take, context);
}

/* What tells objects of one kind, path and build id apart. */
static uint64_t distinction(const struct us_store *store, const struct us_object_key *key)
{
    switch (key->kind) {
    case US_OBJECT_FILE:
        return store->finder.options.live && !key->build_id.size ? key->inode : 0;
    case US_OBJECT_VDSO:
        return (uintptr_t)key->arch;
    case US_OBJECT_JIT:
        return key->pid;
    default:
        return key->anchor_address;
    }
}

static bool is_same(const struct us_store *store, const struct us_object_key *key,
                    const struct us_object_key *other)
{
    return key->kind == other->kind && distinction(store, key) == distinction(store, other) &&
           (key->kind == US_OBJECT_JIT ||
            (!strcmp(key->path, other->path) &&
             !memcmp(key->build_id.bytes, other->build_id.bytes, US_BUILD_ID_MAX)));
}

static uint64_t hash_of(const struct us_store *store, const struct us_object_key *key)
{
    uint64_t hash = us_hash_pair(key->kind, distinction(store, key));
    if (key->kind == US_OBJECT_JIT)
        return hash;
    hash = us_hash_pair(hash, us_hash_bytes(key->path, strlen(key->path)));
    return us_hash_pair(hash, us_hash_bytes(key->build_id.bytes, US_BUILD_ID_MAX));
}

static struct us_object *create_object(struct us_store *store, const struct us_object_key *key)
{
    switch (key->kind) {
    case US_OBJECT_FILE:
    case US_OBJECT_VDSO:
        return us_user_code_create(&store->finder, key);
    case US_OBJECT_JIT:
        return us_jit_create(&store->finder, key);
    default:
        return us_kernel_code_create(&store->kernel, key);
    }
}

static struct us_object *intern_object(struct us_store *store, const struct us_object_key *key)
{
    uint64_t hash = hash_of(store, key);
    for (uint64_t collisions = 0;; collisions++) {
        uint32_t *number = us_map_at(&store->object_numbers, hash, collisions);
        if (!number)
            return NULL;
        if (*number == US_NONE) {
            if (!us_vec_reserve(&store->objects, store->objects.count + 1) ||
                !(store->objects.items[store->objects.count] = create_object(store, key)))
                return NULL;
            *number = (uint32_t)store->objects.count++;
        }
        if (is_same(store, key, &store->objects.items[*number]->key))
            return store->objects.items[*number];
    }
}

struct us_object *us_store_object(struct us_store *store, const struct us_object_key *key)
{
    struct us_object_key whole = *key;
    if (!whole.path)
        whole.path = "";
    struct us_object *object = intern_object(store, &whole);
    if (object && store->finder.options.live && object->operations->capture)
        object->operations->capture(object, &whole);
    return object;
}
