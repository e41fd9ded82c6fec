#include "object/jit/jit.h"

#include "object/find/build_id_cache.h"
#include "object/find/live.h"
#include "object/jit/formats.h"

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

/* The first source is the map, the others are dumps. */
struct us_jit {
    struct us_object object;
    pthread_mutex_t lock; /* for the rest */
    US_VEC(struct source) sources;
    size_t loaded;
    struct us_jit_table table;
};

static int hold_folder(struct us_object *object, const char *path)
{
    struct us_finder *finder = object->finder;
    char root[PATH_MAX], folder[PATH_MAX];
    if (finder->held_folders == MAX_HELD_FOLDERS ||
        !us_path(root, "/proc/%" PRIu32 "/root", object->key.pid) ||
        !us_path(folder, "%.*s", (int)(us_base_name(path) - path), path))
        return -1;
    int fd = us_folder_open(root, folder);
    finder->held_folders += fd >= 0;
    return fd;
}

static bool add_source(struct us_object *object, const char *path, const char *name)
{
    struct us_finder *finder = object->finder;
    struct source source = {.path = us_finder_intern(finder, path, strlen(path)),
                            .folder = -1,
                            .name = us_finder_intern(finder, name, strlen(name))};
    struct us_jit *jit = (struct us_jit *)object;
    for (size_t i = 0; i < jit->sources.count; i++)
        if (jit->sources.items[i].path == source.path)
            return true;
    if (!source.path || !source.name || !us_vec_reserve(&jit->sources, jit->sources.count + 1))
        return false;
    char root[PATH_MAX];
    if (finder->options.live &&
        (strcmp(name, us_base_name(path)) != 0 || us_live_root(root, object->key.pid)))
        source.folder = hold_folder(object, path);
    return us_vec_push(&jit->sources, source);
}

bool us_jit_add_dump(struct us_object *object, const char *path)
{
    pthread_mutex_lock(&((struct us_jit *)object)->lock);
    bool added = ((struct us_jit *)object)->sources.count > MAX_DUMPS ||
                 add_source(object, path, us_base_name(path));
    pthread_mutex_unlock(&((struct us_jit *)object)->lock);
    return added;
}

static void finish(struct us_object *object)
{
    struct us_jit *jit = (struct us_jit *)object;
    for (size_t i = 0; i < jit->sources.count; i++) {
        us_file_close(&jit->sources.items[i].file);
        if (jit->sources.items[i].folder >= 0)
            close(jit->sources.items[i].folder);
    }
    us_vec_free(&jit->sources);
    us_jit_table_free(&jit->table);
}

static bool map_source(const struct us_finder *finder, const struct source *source,
                       struct us_file *file)
{
    const struct us_store_options *options = &finder->options;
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
    struct us_finder *finder = object->finder;
    struct us_jit *jit = (struct us_jit *)object;
    pthread_mutex_lock(&((struct us_jit *)object)->lock);
    for (; jit->loaded < jit->sources.count; jit->loaded++) {
        struct source *source = &jit->sources.items[jit->loaded];
        if (!map_source(finder, source, &source->file))
            continue;
        us_finder_note_file(finder, source->path, source->file.bytes);
        if (jit->loaded == 0)
            us_read_jit_map(&jit->table, source->file.bytes, source->path, &finder->diagnostics);
        else
            us_read_jitdump(&jit->table, source->file.bytes, finder->monotonic_clock, source->path,
                            &finder->diagnostics);
    }
    return &jit->table;
}

static enum us_object_state state_of(struct us_object *object)
{
    bool has_names = lock_table(object)->history.codes.count > 0;
    pthread_mutex_unlock(&((struct us_jit *)object)->lock);
    return has_names ? US_OBJECT_FOUND : US_OBJECT_MISSING;
}

static uint32_t version_at(struct us_object *object, uint64_t address, uint64_t time)
{
    uint32_t version = us_code_history_version(&lock_table(object)->history, address, time);
    pthread_mutex_unlock(&((struct us_jit *)object)->lock);
    return version;
}

static bool symbol_at(struct us_object *object, struct us_code_address at, struct us_symbol *symbol)
{
    const struct us_named_code *code =
        us_code_history_code(&lock_table(object)->history, at.version);
    if (code)
        *symbol = (struct us_symbol){code->name, code->start};
    pthread_mutex_unlock(&((struct us_jit *)object)->lock);
    return code;
}

static size_t line_at(struct us_object *object, struct us_code_address at, bool want_lines,
                      struct us_source_line *line)
{
    if (!want_lines)
        return 0;
    const struct us_jit_table *table = lock_table(object);
    const struct us_named_code *code = us_code_history_code(&table->history, at.version);
    const struct us_jit_line *found = code ? us_jit_table_line(table, code, at.address) : NULL;
    if (found)
        *line = (struct us_source_line){code->name, found->file, .line = found->line};
    pthread_mutex_unlock(&((struct us_jit *)object)->lock);
    return found ? 1 : 0;
}

static bool save(struct us_object *object, struct us_error *error)
{
    struct us_jit *jit = (struct us_jit *)object;
    bool saved = true;
    pthread_mutex_lock(&jit->lock);
    for (size_t i = 0; saved && i < jit->sources.count; i++) {
        const struct source *source = &jit->sources.items[i];
        struct us_file file;
        if (map_source(object->finder, source, &file)) {
            saved = us_cache_save_jit(object->finder, source->path, file.bytes, error);
            us_file_close(&file);
        }
    }
    pthread_mutex_unlock(&jit->lock);
    return saved;
}

struct us_object *us_jit_create(struct us_finder *finder, const struct us_object_key *key)
{
    static const struct us_object_operations operations = {
        state_of, symbol_at, line_at, save, finish, .version = version_at};
    struct us_jit *jit = us_object_create(sizeof *jit, &operations, finder, key);
    if (!jit)
        return NULL;
    pthread_mutex_init(&jit->lock, NULL);
    char path[PATH_MAX], name[PATH_MAX];
    us_path(path, "/tmp/perf-%" PRIu32 ".map", key->pid);
    us_path(name, "perf-%" PRIu32 ".map",
            finder->options.live ? us_live_inner_pid(key->pid) : key->pid);
    if (add_source(&jit->object, path, name))
        return &jit->object;
    us_object_destroy(&jit->object);
    return NULL;
}
