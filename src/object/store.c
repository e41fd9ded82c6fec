/* Keeps one object for each distinct binary. */
#include "object/find/capture.h"
#include "object/jit/jit.h"
#include "object/kernel/kernel.h"
#include "object/object.h"
#include "object/user_code.h"
#include "sys/clock.h"

#define LINGER_NANOSECONDS INT64_C(2000000000)

struct us_store {
    struct us_finder finder;
    struct us_kernel kernel;
    US_VEC(struct us_object *) objects; /* by serial number */
    struct us_map object_numbers;
    uint64_t objects_made;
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

const struct us_store_options *us_store_options(const struct us_store *store)
{
    return &store->finder.options;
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

void us_object_expect_python(struct us_object *object)
{
    if (object->key.kind == US_OBJECT_JIT)
        us_jit_expect_python(object);
}

bool us_store_files(struct us_store *store,
                    bool (*take)(void *context, const char *path, struct us_bytes bytes),
                    void *context)
{
    return us_finder_files(&store->finder, take, context);
}

static uint64_t distinction_of(const struct us_store *store, const struct us_object_key *key)
{
    switch (key->kind) {
    case US_OBJECT_FILE:
        return us_hash_pair(key->member_offset, store->finder.options.live && !key->build_id.size
                                                    ? us_live_file_version(key)
                                                    : 0);
    case US_OBJECT_VDSO:
        return (uintptr_t)key->arch;
    case US_OBJECT_JIT:
        return key->build_id.size ? 0 : us_hash_pair(key->pid, key->process.life);
    default:
        return key->anchor_address;
    }
}

static bool is_same(const struct us_object *object, const struct us_object_key *key,
                    uint64_t distinction)
{
    return key->kind == object->key.kind && distinction == object->distinction &&
           !strcmp(key->path, object->key.path) &&
           !memcmp(key->build_id.bytes, object->key.build_id.bytes, US_BUILD_ID_MAX);
}

/* Where the number of the object is kept, or is to be. Null when memory runs out. */
static uint32_t *number_of(struct us_store *store, const struct us_object_key *key,
                           uint64_t distinction)
{
    uint64_t hash = us_hash_pair(us_hash_bytes(key->path, strlen(key->path)), distinction);
    hash = us_hash_pair(hash, us_hash_bytes(key->build_id.bytes, US_BUILD_ID_MAX));
    for (uint64_t collisions = 0;; collisions++) {
        uint32_t *number = us_map_at(&store->object_numbers, hash, collisions);
        if (!number || *number == US_NONE ||
            is_same(store->objects.items[*number], key, distinction))
            return number;
    }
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

struct us_object *us_store_object(struct us_store *store, const struct us_object_key *key)
{
    uint64_t distinction = distinction_of(store, key);
    uint32_t *number = number_of(store, key, distinction);
    if (!number || !us_vec_reserve(&store->objects, store->objects.count + 1))
        return NULL;
    if (*number == US_NONE) {
        struct us_object *made = create_object(store, key);
        if (!made)
            return NULL;
        made->serial = ++store->objects_made;
        made->distinction = distinction;
        *number = (uint32_t)store->objects.count;
        store->objects.items[store->objects.count++] = made;
    }
    struct us_object *object = store->objects.items[*number];
    object->idle_since = 0;
    if (store->finder.options.live && object->operations->capture)
        object->operations->capture(object, key);
    return object;
}

struct us_object *us_store_next_object(const struct us_store *store, uint64_t *serial)
{
    size_t low = 0, high = store->objects.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (store->objects.items[middle]->serial <= *serial)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == store->objects.count)
        return NULL;
    *serial = store->objects.items[low]->serial;
    return store->objects.items[low];
}

/* Only this thread can make an unheld object held again, so nothing races with the verdict. */
static bool is_spent(struct us_object *object, int64_t now)
{
    if (us_object_holders(object))
        return false;
    if (!object->idle_since)
        object->idle_since = now;
    return !object->lingers || now - object->idle_since > LINGER_NANOSECONDS;
}

bool us_store_collect(struct us_store *store)
{
    int64_t now = us_clock(CLOCK_MONOTONIC);
    size_t kept = 0;
    for (size_t i = 0; i < store->objects.count; i++) {
        if (store->finder.options.live && is_spent(store->objects.items[i], now))
            us_object_destroy(store->objects.items[i]);
        else
            store->objects.items[kept++] = store->objects.items[i];
    }
    if (kept == store->objects.count)
        return false;
    store->objects.count = kept;
    us_map_free(&store->object_numbers);
    for (size_t i = 0; i < kept; i++) {
        const struct us_object *object = store->objects.items[i];
        uint32_t *number = number_of(store, &object->key, object->distinction);
        if (number)
            *number = (uint32_t)i;
        else
            us_no_memory(&store->finder.diagnostics);
    }
    return true;
}
