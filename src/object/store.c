#include "object/find/live.h"
#include "object/internal.h"
#include "object/jit/jit.h"

#include <time.h>

const char *us_store_intern(struct us_store *store, const char *text, size_t length)
{
    pthread_mutex_lock(&store->lock);
    uint32_t number = us_strings_number(&store->strings, text, length);
    const char *copy = number == US_NONE ? NULL : store->strings.all.items[number].text;
    pthread_mutex_unlock(&store->lock);
    if (!copy)
        us_no_memory(&store->diagnostics);
    return copy;
}

/* Where perf keeps it. */
static bool settle_cache(struct us_store *store)
{
    if (store->options.buildid_dir || store->options.sealed)
        return true;
    char path[PATH_MAX];
    const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    if (chosen && *chosen ? !us_path(path, "%s", chosen)
                          : !home || !*home || !us_path(path, "%s/.debug", home))
        return true;
    store->options.buildid_dir = us_store_intern(store, path, strlen(path));
    return store->options.buildid_dir;
}

struct us_store *us_store_create(const struct us_store_options *options, struct us_error *error)
{
    if (options->symfs && !us_is_folder(options->symfs)) {
        us_fail_errno(error, "cannot look for binaries in %s", options->symfs);
        return NULL;
    }
    const char *named[] = {options->kallsyms, options->vmlinux};
    for (size_t i = 0; i < US_COUNT_OF(named); i++) {
        if (named[i] && !us_is_readable(named[i])) {
            us_fail_errno(error, "cannot read %s", named[i]);
            return NULL;
        }
    }
    struct us_store *store = malloc(sizeof *store);
    if (store)
        *store = (struct us_store){.options = *options,
                                   .diagnostics.warnings = options->warnings,
                                   .created = time(NULL),
                                   .kernel.loaded = US_ONCE_INIT,
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .server_lock = PTHREAD_MUTEX_INITIALIZER};
    if (store && settle_cache(store))
        return store;
    us_store_destroy(store);
    us_fail_memory(error);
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
    us_strings_free(&store->strings);
    us_vec_free(&store->used);
    free(store);
}

bool us_store_out_of_memory(const struct us_store *store)
{
    return atomic_load(&store->diagnostics.out_of_memory);
}

void us_store_use_monotonic_clock(struct us_store *store)
{
    store->monotonic_clock = true;
}

/* What tells objects of one kind, path and build id apart. */
static uint64_t distinction(const struct us_store *store, const struct us_object_key *key)
{
    switch (key->kind) {
    case US_OBJECT_FILE:
        return store->options.live && !key->build_id.size ? key->inode : 0;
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

static bool keep(struct us_store *store, const char **text)
{
    return !*text || (*text = us_store_intern(store, *text, strlen(*text)));
}

static struct us_object *create_object(struct us_store *store, const struct us_object_key *key)
{
    struct us_object *object = malloc(sizeof *object);
    if (!object)
        return NULL;
    *object = (struct us_object){.store = store,
                                 .key = *key,
                                 .binary_found = US_ONCE_INIT,
                                 .debug_found = US_ONCE_INIT,
                                 .frames_loaded = US_ONCE_INIT,
                                 .symbols_loaded = US_ONCE_INIT,
                                 .kernel_placed = US_ONCE_INIT,
                                 .binary_placed = US_ONCE_INIT,
                                 .names_lock = PTHREAD_MUTEX_INITIALIZER};
    if (!keep(store, &object->key.path) || !keep(store, &object->key.anchor_symbol) ||
        !keep(store, &object->key.kernel_release) ||
        (key->kind == US_OBJECT_JIT && !us_jit_create(object)) ||
        !us_vec_push(&store->objects, object)) {
        us_object_destroy(object);
        return NULL;
    }
    if (key->kind == US_OBJECT_KERNEL && strncmp(key->path, "[guest", strlen("[guest")) != 0) {
        pthread_mutex_lock(&store->lock);
        if (!store->kernel.object)
            store->kernel.object = object;
        pthread_mutex_unlock(&store->lock);
    }
    return object;
}

static struct us_object *intern_object(struct us_store *store, const struct us_object_key *key)
{
    uint64_t hash = hash_of(store, key);
    for (uint64_t collisions = 0;; collisions++) {
        uint32_t *number = us_map_at(&store->object_numbers, hash, collisions);
        if (!number)
            return NULL;
        if (*number == US_NONE) {
            if (!create_object(store, key))
                return NULL;
            *number = (uint32_t)store->objects.count - 1;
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
    if (object && store->options.live)
        us_live_capture(object, &whole);
    return object;
}

void us_store_note_file(struct us_store *store, const char *path, struct us_bytes bytes)
{
    char relative[PATH_MAX];
    if (!us_path_normalize(relative, path))
        return;
    const char *kept = us_store_intern(store, relative, strlen(relative));
    pthread_mutex_lock(&store->lock);
    if (kept && !us_vec_push(&store->used, (struct us_used_file){kept, bytes}))
        us_no_memory(&store->diagnostics);
    pthread_mutex_unlock(&store->lock);
}

/* By path, and the larger first: a real file beats the empty one that stands for a mismatch. */
static int compare_used(const void *left, const void *right)
{
    const struct us_used_file *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : (a->bytes.size < b->bytes.size) - (a->bytes.size > b->bytes.size);
}

bool us_store_files(struct us_store *store,
                    bool (*take)(void *context, const char *path, struct us_bytes bytes),
                    void *context)
{
    struct us_used_file *files = store->used.items;
    if (store->used.count)
        qsort(files, store->used.count, sizeof *files, compare_used);
    for (size_t i = 0; i < store->used.count; i++)
        if ((!i || files[i].path != files[i - 1].path) &&
            !take(context, files[i].path, files[i].bytes))
            return false;
    return true;
}
