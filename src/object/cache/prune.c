#include "object/cache/prune.h"

#include "object/cache/save.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define CAP_FILE "max-size"
#define DEFAULT_CAP (UINT64_C(1) << 30)

/* No file is free, or a million small JIT maps would never reach the cap. */
enum { BLOCK = 4096 };

struct candidate {
    const char *link;
    uint64_t bytes;
    int64_t last_used;
};

struct survey {
    const char *cache;
    struct us_strings text; /* the needed ids come first */
    size_t needed_count;
    US_VEC(struct candidate) candidates;
    struct us_pruning *result;
};

static bool note_needed(void *context, const char *id, size_t length)
{
    return us_strings_number(&((struct survey *)context)->text, id, length) != US_NONE;
}

/* False unless the folder is ours alone. perf leaves `probes` in each one that it uses. */
static bool measure(struct candidate *entry)
{
    DIR *listing = opendir(entry->link);
    if (!listing)
        return false;
    bool is_ours = false, is_perfs = false;
    struct stat status;
    for (const struct dirent *file; (file = readdir(listing));) {
        if (fstatat(dirfd(listing), file->d_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        is_perfs |= !strcmp(file->d_name, "probes");
        entry->bytes += status.st_nlink == 1 ? ((uint64_t)status.st_size / BLOCK + 1) * BLOCK : 0;
        if (!strcmp(file->d_name, US_OWN_MARK)) {
            is_ours = true;
            entry->last_used =
                (int64_t)status.st_mtim.tv_sec * 1000 + status.st_mtim.tv_nsec / 1000000;
        }
    }
    closedir(listing);
    return is_ours && !is_perfs;
}

/* This and the next are false when memory runs out. */
static bool survey_entry(struct survey *survey, const char *prefix, const char *rest)
{
    char link[PATH_MAX], id[PATH_MAX];
    struct candidate entry = {.link = link};
    if (rest[0] == '.' || !us_path(link, "%s/.build-id/%s/%s", survey->cache, prefix, rest) ||
        !us_path(id, "%s%s", prefix, rest) || !measure(&entry))
        return true;
    survey->result->entries++;
    survey->result->bytes += entry.bytes;
    uint32_t number = us_strings_number(&survey->text, id, strlen(id));
    if (number < survey->needed_count) {
        survey->result->needed_bytes += entry.bytes;
        return true;
    }
    return number != US_NONE && (entry.link = us_strings_intern(&survey->text, link)) &&
           us_vec_push(&survey->candidates, entry);
}

static bool survey_entries(struct survey *survey)
{
    bool done = true;
    for (unsigned byte = 0; done && byte <= UINT8_MAX; byte++) {
        char prefix[sizeof "ffffffff"], path[PATH_MAX];
        snprintf(prefix, sizeof prefix, "%02x", byte);
        DIR *listing =
            us_path(path, "%s/.build-id/%s", survey->cache, prefix) ? opendir(path) : NULL;
        if (!listing)
            continue;
        for (const struct dirent *entry; done && (entry = readdir(listing));)
            done = survey_entry(survey, prefix, entry->d_name);
        closedir(listing);
    }
    return done;
}

/* The folder goes, with the parents that it leaves empty. */
static bool delete_entry(const char *link)
{
    char folder[PATH_MAX];
    DIR *listing = realpath(link, folder) ? opendir(folder) : NULL;
    if (!listing)
        return false;
    for (const struct dirent *file; (file = readdir(listing));)
        unlinkat(dirfd(listing), file->d_name, 0);
    closedir(listing);
    if (rmdir(folder) != 0)
        return false;
    unlink(link);
    do
        *strrchr(folder, '/') = '\0';
    while (folder[0] && rmdir(folder) == 0);
    return true;
}

static int oldest_first(const void *left, const void *right)
{
    int64_t first = ((const struct candidate *)left)->last_used;
    int64_t second = ((const struct candidate *)right)->last_used;
    return (first > second) - (first < second);
}

static bool prune(struct survey *survey, int lock, uint64_t most_bytes, struct us_error *error)
{
    if (!us_ledger_read(lock, note_needed, survey))
        return us_fail_errno(error, "cannot read %s/" US_LEDGER_FOLDER, survey->cache);
    survey->needed_count = survey->text.all.count;
    if (!survey_entries(survey))
        return us_fail_memory(error);
    struct candidate *candidates = survey->candidates.items;
    if (survey->candidates.count)
        qsort(candidates, survey->candidates.count, sizeof *candidates, oldest_first);
    struct us_pruning *result = survey->result;
    for (size_t i = 0; i < survey->candidates.count && (result->bytes > most_bytes || !most_bytes);
         i++) {
        if (!delete_entry(candidates[i].link))
            return us_fail_errno(error, "cannot delete %s", candidates[i].link);
        result->entries--;
        result->bytes -= candidates[i].bytes;
        result->freed_entries++;
        result->freed_bytes += candidates[i].bytes;
    }
    return true;
}

bool us_prune_cache(const char *cache, uint64_t most_bytes, struct us_pruning *result,
                    struct us_error *error)
{
    *result = (struct us_pruning){0};
    if (!us_is_folder(cache))
        return true;
    int lock = us_ledger_lock(cache, true);
    if (lock < 0)
        return us_fail_errno(error, "cannot lock %s", cache);
    struct survey survey = {cache, .result = result};
    bool pruned = prune(&survey, lock, most_bytes, error);
    us_strings_free(&survey.text);
    us_vec_free(&survey.candidates);
    close(lock);
    return pruned;
}

uint64_t us_cache_cap(const char *cache)
{
    char path[PATH_MAX], text[32] = "", *end;
    int fd =
        us_path(path, "%s/" US_LEDGER_FOLDER "/" CAP_FILE, cache) ? us_file_open(NULL, path) : -1;
    if (fd < 0)
        return DEFAULT_CAP;
    bool has_text = read(fd, text, sizeof text - 1) > 0;
    close(fd);
    uint64_t cap = strtoull(text, &end, 10);
    return has_text && end > text ? cap : DEFAULT_CAP;
}

bool us_set_cache_cap(const char *cache, uint64_t bytes, struct us_error *error)
{
    int lock = us_ledger_lock(cache, true);
    int fd = lock < 0 ? -1
                      : openat(lock, CAP_FILE, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
                               S_IRUSR | S_IWUSR);
    bool set = (fd >= 0 && dprintf(fd, "%" PRIu64 "\n", bytes) > 0) ||
               us_fail_errno(error, "cannot write %s/" US_LEDGER_FOLDER "/" CAP_FILE, cache);
    if (fd >= 0)
        close(fd);
    if (lock >= 0)
        close(lock);
    return set;
}
