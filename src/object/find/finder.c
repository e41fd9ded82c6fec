#include "object/find/finder.h"

#include "object/own_id.h"

const char *us_finder_intern(struct us_finder *finder, const char *text, size_t length)
{
    pthread_mutex_lock(&finder->lock);
    uint32_t number = us_strings_number(&finder->strings, text, length);
    const char *copy = number == US_NONE ? NULL : finder->strings.all.items[number].text;
    pthread_mutex_unlock(&finder->lock);
    if (!copy)
        us_no_memory(&finder->diagnostics);
    return copy;
}

/* Where perf keeps it. */
static bool settle_cache(struct us_finder *finder)
{
    if (finder->options.buildid_dir || finder->options.sealed)
        return true;
    char path[PATH_MAX];
    const char *chosen = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
    if (chosen && *chosen ? !us_path(path, "%s", chosen)
                          : !home || !*home || !us_path(path, "%s/.debug", home))
        return true;
    finder->options.buildid_dir = us_finder_intern(finder, path, strlen(path));
    return finder->options.buildid_dir;
}

bool us_finder_init(struct us_finder *finder, const struct us_store_options *options,
                    struct us_error *error)
{
    *finder = (struct us_finder){.options = *options,
                                 .diagnostics.warnings = options->warnings,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .server_lock = PTHREAD_MUTEX_INITIALIZER};
    if (options->symfs && !us_is_folder(options->symfs))
        return us_fail_errno(error, "cannot look for binaries in %s", options->symfs);
    const char *named[] = {options->kallsyms, options->vmlinux};
    for (size_t i = 0; i < US_COUNT_OF(named); i++)
        if (named[i] && !us_is_readable(named[i]))
            return us_fail_errno(error, "cannot read %s", named[i]);
    return settle_cache(finder) || us_fail_memory(error);
}

void us_finder_free(struct us_finder *finder)
{
    us_strings_free(&finder->strings);
    us_vec_free(&finder->used);
}

void us_finder_note_file(struct us_finder *finder, const char *path, struct us_bytes bytes)
{
    char relative[PATH_MAX];
    if (finder->options.live || !us_path_normalize(relative, path))
        return;
    const char *kept = us_finder_intern(finder, relative, strlen(relative));
    pthread_mutex_lock(&finder->lock);
    if (kept && !us_vec_push(&finder->used, (struct us_used_file){kept, bytes}))
        us_no_memory(&finder->diagnostics);
    pthread_mutex_unlock(&finder->lock);
}

/* By path, and the larger first: a real file beats the empty one that stands for a mismatch. */
static int compare_used(const void *left, const void *right)
{
    const struct us_used_file *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : (a->bytes.size < b->bytes.size) - (a->bytes.size > b->bytes.size);
}

bool us_finder_files(struct us_finder *finder,
                     bool (*take)(void *context, const char *path, struct us_bytes bytes),
                     void *context)
{
    struct us_used_file *files = finder->used.items;
    if (finder->used.count)
        qsort(files, finder->used.count, sizeof *files, compare_used);
    for (size_t i = 0; i < finder->used.count; i++)
        if ((!i || files[i].path != files[i - 1].path) &&
            !take(context, files[i].path, files[i].bytes))
            return false;
    return true;
}

bool us_build_id_path(char path[PATH_MAX], const struct us_build_id *id, const char *suffix)
{
    char text[US_BUILD_ID_TEXT];
    us_build_id_text(id, text);
    return id->size > 1 && us_path(path, ".build-id/%.2s/%s%s", text, text + 2, suffix);
}

size_t us_undeleted_length(const char *path)
{
    static const char mark[] = " (deleted)";
    size_t length = strlen(path), size = sizeof mark - 1;
    return length > size && !strcmp(path + length - size, mark) ? length - size : length;
}

static bool is_under(const char *path, const char *folder)
{
    return !strncmp(path, folder, strlen(folder));
}

bool us_is_packaged(const char *path)
{
    return (is_under(path, "/usr/") && !is_under(path, "/usr/local/") &&
            !is_under(path, "/usr/src/")) ||
           is_under(path, "/lib/") || is_under(path, "/lib64/") || is_under(path, "/nix/store/");
}

bool us_binary_fits(const struct us_elf *elf, const struct us_object_key *key)
{
    bool by_content = us_is_content_id(&key->build_id);
    if (by_content && us_content_id_size(&key->build_id) != elf->bytes.size)
        return false;
    struct us_build_id id = by_content ? us_content_id(elf) : elf->build_id;
    if (key->build_id.size && !us_build_id_equal(&key->build_id, &id))
        return false;
    /* perf can record the 64-bit vDSO's id for a 32-bit task. */
    return key->kind != US_OBJECT_VDSO || !key->arch ||
           key->arch == us_arch_by_elf(elf->machine, elf->is_64_bit, elf->big_endian);
}
