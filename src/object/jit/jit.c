#include "object/jit/jit.h"

#include "object/cache/save.h"
#include "object/find/find.h"
#include "object/find/live.h"
#include "object/jit/growth.h"
#include "object/jit/trust.h"
#include "object/own_id.h"
#include "sys/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum { MAX_DUMPS = 64, TAIL = 64 };

/* With `-X perf`, CPython calls each function through a trampoline of its own. */
#define PYTHON_PREFIX "py::"
enum { PYTHON_ARENA = 64 << 10 };

#define GROWTH_LEAF "growth"

/* Where the first release saved JIT files, by path. */
#define OLD_CACHE "jit"
#define OLD_SAVING_NANOSECONDS (INT64_C(60) * 1000000000)

struct source {
    const char *path; /* as recorded */
    struct us_jit_reader reader;
    struct us_file file; /* unless live */

    /* Live. These two outlast the file's name and its container; each may be -1. */
    int fd, folder;
    const char *name; /* in `folder` */
    const char *objection;
    int64_t saved_change; /* its time of modification when it was last saved */
    uint64_t tail_hash;   /* of what was read last */
};

struct jit {
    struct us_object object;
    struct us_build_id id;
    atomic_bool has_dump, has_python;
    pthread_mutex_t lock; /* for the rest */
    struct us_jit_author author;
    US_VEC(struct source) sources; /* the map, and then the dumps */
    size_t loaded;
    bool warned_of_reuse;
    uint64_t read_at; /* live, on CLOCK_MONOTONIC */
    struct us_jit_table table;
    struct us_map_growth growth; /* live */
    struct us_file saved_growth;
};

static struct jit *lock(struct us_object *object)
{
    struct jit *jit = (struct jit *)object;
    pthread_mutex_lock(&jit->lock);
    return jit;
}

static void unlock(struct jit *jit)
{
    pthread_mutex_unlock(&jit->lock);
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

/* A descriptor, or -1. A file that is there but is not the process's own sets the objection. */
static int open_trusted(struct jit *jit, struct source *source)
{
    int fd = source->folder >= 0 ? us_file_open_at(source->folder, source->name)
                                 : us_file_open_at(AT_FDCWD, source->path);
    struct us_file_facts facts;
    if (fd < 0 || !us_file_examine(&facts, fd))
        source->objection = errno == ENODEV ? "is not a regular file" : NULL;
    else if (!(source->objection = us_jit_objection(&jit->author, &facts)))
        return fd;
    close_if_open(fd);
    return -1;
}

/* The file may be made only after the code was, and be replaced or deleted at any time. */
static void reopen(struct jit *jit, struct source *source)
{
    int fd = open_trusted(jit, source);
    if (fd >= 0) {
        close_if_open(source->fd);
        source->fd = fd;
    }
}

static bool map_saved(const struct jit *jit, struct source *source)
{
    const struct us_finder *finder = jit->object.finder;
    return jit->id.size &&
           us_find_cached(finder, &jit->id, us_base_name(source->path), &source->file);
}

static bool map_original(struct jit *jit, struct source *source)
{
    const char *symfs = jit->object.finder->options.symfs;
    int fd = symfs ? us_file_open(symfs, source->path) : open_trusted(jit, source);
    bool mapped = fd >= 0 && us_file_map_open(&source->file, fd);
    close_if_open(fd);
    return mapped;
}

/* That copy was made as the recording ended, and a later recording of the pid replaced it. */
static bool map_old_copy(const struct jit *jit, struct source *source)
{
    const char *cache = jit->object.finder->options.buildid_dir;
    char root[PATH_MAX];
    if (jit->id.size || !cache || !us_path(root, "%s/" OLD_CACHE, cache) ||
        !us_file_map(&source->file, root, source->path))
        return false;
    int64_t saved = source->file.facts.modified, ended = jit->author.seen;
    if (!ended || (saved >= jit->author.born && saved <= ended + OLD_SAVING_NANOSECONDS))
        return true;
    us_file_close(&source->file);
    return false;
}

static void parse(struct jit *jit, struct source *source, struct us_bytes bytes)
{
    struct us_diagnostics *diagnostics = &jit->object.finder->diagnostics;
    if (source == jit->sources.items)
        us_read_jit_map(&jit->table, &source->reader, bytes, diagnostics);
    else
        us_read_jitdump(&jit->table, &source->reader, bytes, diagnostics);
}

/* For an archive: under the id where there is one. */
static void note_file(const struct jit *jit, const char *path, struct us_bytes bytes)
{
    char leaf[PATH_MAX], saved[PATH_MAX];
    bool has_id =
        us_path(leaf, "/%s", us_base_name(path)) && us_build_id_path(saved, &jit->id, leaf);
    us_finder_note_file(jit->object.finder, has_id ? saved : path, bytes);
}

static void read_finished(struct jit *jit, struct source *source)
{
    struct us_finder *finder = jit->object.finder;
    bool is_saved = map_saved(jit, source);
    if (!is_saved && !map_original(jit, source) && !map_old_copy(jit, source)) {
        if (source->objection)
            us_warn(&finder->diagnostics.warnings,
                    "%s is not used: it %s. If it is the right one, pass --symfs /", source->path,
                    source->objection);
        return;
    }
    note_file(jit, source->path, source->file.bytes);
    /* A jitdump has better times of its own. */
    if (is_saved && jit->sources.count == 1 && source->reader.timed &&
        us_find_cached(finder, &jit->id, GROWTH_LEAF, &jit->saved_growth)) {
        note_file(jit, GROWTH_LEAF, jit->saved_growth.bytes);
        us_read_dated_jit_map(&jit->table, &source->reader, source->file.bytes,
                              jit->saved_growth.bytes, &finder->diagnostics);
    } else {
        parse(jit, source, source->file.bytes);
    }
    us_jit_reader_reset(&source->reader);
}

static uint64_t hash_tail(struct us_bytes bytes, size_t end)
{
    size_t size = end < TAIL ? end : TAIL;
    return end && end <= bytes.size ? us_hash_bytes(bytes.data + end - size, size) : 0;
}

static void read_growing(struct jit *jit, struct source *source)
{
    struct us_file file;
    reopen(jit, source);
    if (source->fd < 0 || !us_file_map_open(&file, source->fd))
        return;
    if (hash_tail(file.bytes, source->reader.offset) != source->tail_hash)
        us_jit_reader_reset(&source->reader); /* it was written anew */
    parse(jit, source, file.bytes);
    source->tail_hash = hash_tail(file.bytes, source->reader.offset);
    us_file_close(&file);
}

/* Locks the object, once it has read all that the files held at `time`. */
static struct jit *lock_as_of(struct us_object *object, uint64_t time)
{
    struct jit *jit = lock(object);
    if (!object->finder->options.live) {
        while (jit->loaded < jit->sources.count)
            read_finished(jit, &jit->sources.items[jit->loaded++]);
    } else if (time >= jit->read_at) {
        jit->read_at = (uint64_t)us_clock(CLOCK_MONOTONIC);
        for (size_t i = 0; i < jit->sources.count; i++)
            read_growing(jit, &jit->sources.items[i]);
    }
    return jit;
}

static enum us_object_state state_of(struct us_object *object)
{
    struct jit *jit = lock_as_of(object, 0);
    bool has_names = jit->table.history.codes.count > 0;
    unlock(jit);
    return has_names ? US_OBJECT_FOUND : US_OBJECT_MISSING;
}

/* A map's line may be written long after its code began to run. */
static uint32_t find_version(const struct jit *jit, uint64_t address, uint64_t time)
{
    uint32_t version = us_code_history_version(&jit->table.history, address, time);
    return version || !jit->saved_growth.bytes.size
               ? version
               : us_code_history_version(&jit->table.history, address, UINT64_MAX);
}

static uint32_t version_at(struct us_object *object, uint64_t address, uint64_t time)
{
    struct jit *jit = lock_as_of(object, time);
    uint32_t version = find_version(jit, address, time);
    unlock(jit);
    return version;
}

/* A map has no times, so nothing tells which of two functions at one address a sample ran. */
static void warn_of_reuse(struct jit *jit, struct us_code_address at,
                          const struct us_named_code *code)
{
    if (jit->warned_of_reuse || code->time || jit->object.finder->options.live)
        return;
    const struct us_named_code *earlier =
        us_code_history_before(&jit->table.history, at.address, at.version);
    jit->warned_of_reuse = earlier && strcmp(earlier->name, code->name) != 0;
    if (jit->warned_of_reuse)
        us_warn(&jit->object.finder->diagnostics.warnings,
                "%s gives a sampled address to several functions, so some names may be of later "
                "code; `unspool record` tells them apart",
                jit->sources.items->path);
}

static bool symbol_at(struct us_object *object, struct us_code_address at, struct us_symbol *symbol)
{
    struct jit *jit = lock(object);
    const struct us_named_code *code = us_code_history_code(&jit->table.history, at.version);
    if (code) {
        *symbol = (struct us_symbol){code->name, code->start};
        warn_of_reuse(jit, at, code);
    }
    unlock(jit);
    return code;
}

static size_t line_at(struct us_object *object, struct us_code_address at, bool want_lines,
                      struct us_source_line *line)
{
    if (!want_lines)
        return 0;
    struct jit *jit = lock(object);
    const struct us_named_code *code = us_code_history_code(&jit->table.history, at.version);
    const struct us_jit_line *found =
        code ? us_jit_table_line(&jit->table, code, at.address) : NULL;
    if (found)
        *line = (struct us_source_line){code->name, found->file, .line = found->line};
    unlock(jit);
    return found ? 1 : 0;
}

static bool describe(struct us_object *object, struct us_generated_site site,
                     struct us_generated_code *described)
{
    struct jit *jit = (struct jit *)object;
    bool has_python = atomic_load_explicit(&jit->has_python, memory_order_relaxed);
    if (!has_python && !atomic_load_explicit(&jit->has_dump, memory_order_relaxed))
        return false;
    const struct us_code_history *history = &lock_as_of(object, site.time)->table.history;
    const struct us_named_code *code =
        us_code_history_code(history, find_version(jit, site.address, site.time));
    if (code) {
        *described = us_jit_table_frames(&jit->table, code);
        described->is_thunk = !strncmp(code->name, PYTHON_PREFIX, strlen(PYTHON_PREFIX));
    } else {
        /* The map may be gone, and a running CPython holds back up to 2 MiB of its jitdump. */
        bool may_lack_names = !history->codes.count || atomic_load(&jit->has_dump);
        *described = (struct us_generated_code){.is_thunk = has_python && may_lack_names &&
                                                            site.mapping_size % PYTHON_ARENA == 0};
    }
    unlock(jit);
    return true;
}

static struct us_build_id id_of(struct us_object *object)
{
    return ((struct jit *)object)->id;
}

static void capture(struct us_object *object, const struct us_object_key *key)
{
    (void)key;
    struct jit *jit = lock(object);
    for (size_t i = 0; i < jit->sources.count; i++)
        if (jit->sources.items[i].fd < 0)
            reopen(jit, &jit->sources.items[i]);
    unlock(jit);
}

static void watch(struct us_object *object)
{
    struct jit *jit = lock(object);
    struct source *map = jit->sources.items;
    struct us_file_facts facts;
    uint64_t now = (uint64_t)us_clock(CLOCK_MONOTONIC);
    reopen(jit, map);
    if (map->fd >= 0 && us_file_examine(&facts, map->fd))
        us_map_growth_note(&jit->growth, &facts, now);
    unlock(jit);
}

static bool save_growth(struct jit *jit, struct us_saving *saving, struct us_error *error)
{
    watch(&jit->object);
    lock(&jit->object);
    struct us_bytes text = {(const uint8_t *)jit->growth.text.items, jit->growth.text.count};
    bool saved = !text.data || us_save_text(saving, "[jit]", jit->id, GROWTH_LEAF, text, error);
    unlock(jit);
    return saved;
}

static bool save_source(struct jit *jit, size_t index, struct us_saving *saving,
                        struct us_error *error)
{
    lock(&jit->object);
    reopen(jit, &jit->sources.items[index]);
    struct source source = jit->sources.items[index];
    bool mapped = source.fd >= 0 && us_file_map_open(&source.file, source.fd);
    jit->sources.items[index].saved_change = source.file.facts.modified;
    unlock(jit);
    if (!mapped && source.objection)
        us_warn(&jit->object.finder->diagnostics.warnings, "%s is not used: it %s", source.path,
                source.objection);
    const char *leaf = us_base_name(source.path);
    bool saved = !mapped ||
                 (source.saved_change == source.file.facts.modified &&
                  us_save_again(saving, jit->id, leaf)) ||
                 (us_save_text(saving, "[jit]", jit->id, leaf, source.file.bytes, error) &&
                  (index || save_growth(jit, saving, error)));
    us_file_close(&source.file);
    return saved;
}

static bool save(struct us_object *object, struct us_saving *saving, struct us_error *error)
{
    struct jit *jit = lock(object);
    size_t count = jit->sources.count;
    unlock(jit);
    bool saved = true;
    for (size_t i = 0; saved && i < count; i++)
        saved = save_source(jit, i, saving, error);
    return saved;
}

static void finish(struct us_object *object)
{
    struct jit *jit = (struct jit *)object;
    for (size_t i = 0; i < jit->sources.count; i++) {
        struct source *source = &jit->sources.items[i];
        us_jit_reader_reset(&source->reader);
        us_file_close(&source->file);
        close_if_open(source->fd);
        close_if_open(source->folder);
    }
    us_vec_free(&jit->sources);
    us_jit_table_free(&jit->table);
    us_vec_free(&jit->growth.text);
    us_file_close(&jit->saved_growth);
}

/* `name` is what the process calls the file. */
static bool add_source(struct jit *jit, const char *path, const char *name)
{
    for (size_t i = 0; i < jit->sources.count; i++)
        if (!strcmp(jit->sources.items[i].path, path))
            return true;
    const struct us_finder *finder = jit->object.finder;
    struct source source = {.path = us_arena_string(&jit->table.names, path, strlen(path)),
                            .name = us_arena_string(&jit->table.names, name, strlen(name)),
                            .fd = -1,
                            .folder = -1};
    if (!source.path || !source.name || !us_vec_reserve(&jit->sources, jit->sources.count + 1))
        return false;
    source.reader = (struct us_jit_reader){source.path, finder->monotonic_clock,
                                           .growing = finder->options.live};
    char root[PATH_MAX], folder[PATH_MAX];
    if (finder->options.live) {
        if ((us_live_root(root, jit->author.pid) || strcmp(name, us_base_name(path)) != 0) &&
            us_path(root, "/proc/%" PRIu32 "/root", jit->author.pid) &&
            us_path(folder, "%.*s", (int)(us_base_name(path) - path), path))
            source.folder = us_folder_open(root, folder);
        reopen(jit, &source);
    }
    return us_vec_push(&jit->sources, source);
}

bool us_jit_add_dump(struct us_object *object, const char *path)
{
    struct jit *jit = lock(object);
    bool added = jit->sources.count > MAX_DUMPS || add_source(jit, path, us_base_name(path));
    unlock(jit);
    atomic_store(&jit->has_dump, true);
    return added;
}

void us_jit_expect_python(struct us_object *object)
{
    atomic_store(&((struct jit *)object)->has_python, true);
}

struct us_object *us_jit_create(struct us_finder *finder, const struct us_object_key *key)
{
    static const struct us_object_operations operations = {state_of,
                                                           symbol_at,
                                                           line_at,
                                                           save,
                                                           finish,
                                                           .id = id_of,
                                                           .version = version_at,
                                                           .describe = describe,
                                                           .capture = capture,
                                                           .watch = watch};
    struct jit *jit = us_object_create(sizeof *jit, &operations, finder, key);
    if (!jit)
        return NULL;
    bool live = finder->options.live;
    pthread_mutex_init(&jit->lock, NULL);
    jit->id = live ? us_new_jit_id() : key->build_id;
    jit->author = us_jit_author_of(key, live);
    struct us_live_process process;
    char name[PATH_MAX];
    us_path(name, "perf-%" PRIu32 ".map",
            live && us_live_process(key->pid, &process) ? process.inner_pid : key->pid);
    if (add_source(jit, key->path, name))
        return &jit->object;
    us_object_destroy(&jit->object);
    return NULL;
}
