#include "object/jit/jit.h"

#include "object/find/live.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { MAX_HELD_FOLDERS = 128, MAX_DUMPS = 64 };

struct source {
    const char *path;
    int folder; /* held open when it is in a container, which may be gone when we read; or -1 */
    const char *name; /* in that folder */
    struct us_file file;
};

/* Under the object's names_lock. The first source is the map, the others are dumps. */
struct us_jit {
    US_VEC(struct source) sources;
    size_t loaded;
    struct us_jit_table table;
};

static int hold_folder(struct us_object *object, const char *path)
{
    struct us_store *store = object->store;
    char root[PATH_MAX], folder[PATH_MAX];
    if (store->held_folders == MAX_HELD_FOLDERS ||
        !us_path(root, "/proc/%" PRIu32 "/root", object->key.pid) ||
        !us_path(folder, "%.*s", (int)(us_base_name(path) - path), path))
        return -1;
    int fd = us_folder_open(root, folder);
    store->held_folders += fd >= 0;
    return fd;
}

static bool add_source(struct us_object *object, const char *path, const char *name)
{
    struct us_store *store = object->store;
    struct source source = {.path = us_store_intern(store, path, strlen(path)),
                            .folder = -1,
                            .name = us_store_intern(store, name, strlen(name))};
    struct us_jit *jit = object->jit;
    for (size_t i = 0; i < jit->sources.count; i++)
        if (jit->sources.items[i].path == source.path)
            return true;
    if (!source.path || !source.name || !us_vec_reserve(&jit->sources, jit->sources.count + 1))
        return false;
    char root[PATH_MAX];
    if (store->options.live &&
        (strcmp(name, us_base_name(path)) != 0 || us_live_root(root, object->key.pid)))
        source.folder = hold_folder(object, path);
    return us_vec_push(&jit->sources, source);
}

bool us_jit_create(struct us_object *object)
{
    uint32_t pid = object->key.pid;
    char path[PATH_MAX], name[PATH_MAX];
    us_path(path, "/tmp/perf-%" PRIu32 ".map", pid);
    us_path(name, "perf-%" PRIu32 ".map",
            object->store->options.live ? us_live_inner_pid(pid) : pid);
    object->jit = calloc(1, sizeof *object->jit);
    return object->jit && add_source(object, path, name);
}

bool us_object_add_jitdump(struct us_object *object, const char *path)
{
    pthread_mutex_lock(&object->names_lock);
    bool added = !object->jit || object->jit->sources.count > MAX_DUMPS ||
                 add_source(object, path, us_base_name(path));
    pthread_mutex_unlock(&object->names_lock);
    return added;
}

void us_jit_destroy(struct us_jit *jit)
{
    if (!jit)
        return;
    for (size_t i = 0; i < jit->sources.count; i++) {
        us_file_close(&jit->sources.items[i].file);
        if (jit->sources.items[i].folder >= 0)
            close(jit->sources.items[i].folder);
    }
    us_vec_free(&jit->sources);
    us_jit_table_free(&jit->table);
    free(jit);
}

static bool map_source(const struct us_store *store, const struct source *source,
                       struct us_file *file)
{
    const struct us_store_options *options = &store->options;
    char cache[PATH_MAX];
    if (source->folder >= 0)
        return us_file_map_at(file, source->folder, source->name);
    return us_file_map(file, options->symfs, source->path) ||
           (options->buildid_dir && !options->live &&
            us_path(cache, "%s/" US_JIT_CACHE, options->buildid_dir) &&
            us_file_map(file, cache, source->path));
}

/* Locks the object, and reads the files that have not been read yet. */
static const struct us_jit_table *lock_table(struct us_object *object)
{
    struct us_store *store = object->store;
    struct us_jit *jit = object->jit;
    pthread_mutex_lock(&object->names_lock);
    for (; jit->loaded < jit->sources.count; jit->loaded++) {
        struct source *source = &jit->sources.items[jit->loaded];
        if (!map_source(store, source, &source->file))
            continue;
        us_store_note_file(store, source->path, source->file.bytes);
        if (jit->loaded == 0)
            us_read_jit_map(&jit->table, source->file.bytes, source->path, &store->diagnostics);
        else
            us_read_jitdump(&jit->table, source->file.bytes, store->monotonic_clock, source->path,
                            &store->diagnostics);
    }
    return &jit->table;
}

bool us_jit_has_names(struct us_object *object)
{
    bool has_names = lock_table(object)->timeline.codes.count > 0;
    pthread_mutex_unlock(&object->names_lock);
    return has_names;
}

uint32_t us_jit_version(struct us_object *object, uint64_t address, uint64_t time)
{
    uint32_t version = us_code_history_version(&lock_table(object)->timeline, address, time);
    pthread_mutex_unlock(&object->names_lock);
    return version;
}

bool us_jit_symbol(struct us_object *object, struct us_code_address at, struct us_symbol *symbol)
{
    const struct us_named_code *code =
        us_code_history_code(&lock_table(object)->timeline, at.version);
    if (code)
        *symbol = (struct us_symbol){code->name, code->start};
    pthread_mutex_unlock(&object->names_lock);
    return code;
}

bool us_jit_line(struct us_object *object, struct us_code_address at, struct us_source_line *line)
{
    const struct us_jit_table *table = lock_table(object);
    const struct us_named_code *code = us_code_history_code(&table->timeline, at.version);
    const struct us_jit_line *found = code ? us_jit_table_line(table, code, at.address) : NULL;
    if (found)
        *line = (struct us_source_line){code->name, found->file, found->line};
    pthread_mutex_unlock(&object->names_lock);
    return found;
}

bool us_jit_files(struct us_object *object,
                  bool (*take)(void *context, const char *path, struct us_bytes bytes),
                  void *context)
{
    bool taken = true;
    pthread_mutex_lock(&object->names_lock);
    for (size_t i = 0; taken && i < object->jit->sources.count; i++) {
        const struct source *source = &object->jit->sources.items[i];
        struct us_file file;
        if (map_source(object->store, source, &file)) {
            taken = take(context, source->path, file.bytes);
            us_file_close(&file);
        }
    }
    pthread_mutex_unlock(&object->names_lock);
    return taken;
}
