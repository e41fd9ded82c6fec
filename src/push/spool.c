#include "push/spool.h"

#include "sys/sink.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { DEFAULT_SPOOL_BYTES = 100 << 20, LARGEST_FILE = 1 << 30, TIME_DIGITS = 20 };

static bool fail_spool(const struct us_push_options *options, struct us_error *error)
{
    return us_fail_errno(error, "cannot use the spool %s", options->spool);
}

bool us_spool_prepare(const struct us_push_options *options, struct us_error *error)
{
    char *path = strdup(options->spool);
    if (!path)
        return us_fail_memory(error);
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, S_IRWXU);
    }
    free(path);
    struct stat status;
    if ((mkdir(options->spool, S_IRWXU) && errno != EEXIST) || stat(options->spool, &status))
        return fail_spool(options, error);
    if (!S_ISDIR(status.st_mode))
        errno = ENOTDIR;
    if (!S_ISDIR(status.st_mode) || access(options->spool, R_OK | W_OK | X_OK))
        return fail_spool(options, error);
    /* What is in there is sent with our credentials. */
    return (status.st_uid == geteuid() && !(status.st_mode & S_IWOTH)) ||
           us_fail(error, US_ERROR_SYSTEM,
                   "the spool %s is another user's, or anybody may write to it", options->spool);
}

/* The protocol that a name ends in; null if the file is not a request. */
static const char *parse_name(const char *name, uint64_t *samples)
{
    char *end;
    const char *dot = strchr(name, '.');
    if (strspn(name, "0123456789") != TIME_DIGITS || name[TIME_DIGITS] != '-' || !dot)
        return NULL;
    *samples = strtoull(dot + 1, &end, 10);
    for (enum us_protocol known = 0; *end == '.' && known < US_PROTOCOL_COUNT; known++)
        if (!strcmp(end + 1, us_protocol_name(known)))
            return end + 1;
    return NULL;
}

static int by_name(const void *left, const void *right)
{
    return strcmp(((const struct us_spool_entry *)left)->name,
                  ((const struct us_spool_entry *)right)->name);
}

static bool list_requests(const struct us_push_options *options, bool of_any_protocol,
                          struct us_spool_list *list, struct us_error *error)
{
    list->entries.count = 0;
    list->bytes = list->samples = 0;
    DIR *folder = opendir(options->spool);
    if (!folder)
        return fail_spool(options, error);
    bool ok = true;
    for (struct dirent *file; ok && (file = readdir(folder));) {
        struct us_spool_entry entry;
        struct stat status;
        const char *protocol = parse_name(file->d_name, &entry.samples);
        size_t length = strlen(file->d_name);
        if (!protocol || length >= sizeof entry.name ||
            (!of_any_protocol && strcmp(protocol, us_protocol_name(options->protocol)) != 0) ||
            fstatat(dirfd(folder), file->d_name, &status, AT_SYMLINK_NOFOLLOW) ||
            !S_ISREG(status.st_mode))
            continue;
        memcpy(entry.name, file->d_name, length + 1);
        entry.size = (uint64_t)status.st_size;
        list->bytes += entry.size;
        list->samples += entry.samples;
        ok = us_vec_push(&list->entries, entry) || us_fail_memory(error);
    }
    closedir(folder);
    if (list->entries.count)
        qsort(list->entries.items, list->entries.count, sizeof *list->entries.items, by_name);
    return ok;
}

bool us_spool_list(const struct us_push_options *options, struct us_spool_list *list,
                   struct us_error *error)
{
    return list_requests(options, false, list, error);
}

static bool lock(const struct us_push_options *options, const struct us_spool_entry *entry,
                 struct us_spooled *spooled)
{
    *spooled = (struct us_spooled){.request = {"", {0}, entry->samples}};
    if (asprintf(&spooled->path, "%s/%s", options->spool, entry->name) < 0)
        return false;
    struct stat status;
    spooled->descriptor = open(spooled->path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (spooled->descriptor >= 0 &&
        (!fcntl(spooled->descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) ||
         errno != EAGAIN) &&
        !fstat(spooled->descriptor, &status) && status.st_nlink)
        return true;
    us_spool_release(spooled, false);
    return false;
}

void us_spool_release(struct us_spooled *spooled, bool done)
{
    if (done)
        unlink(spooled->path);
    if (spooled->descriptor >= 0)
        close(spooled->descriptor);
    free(spooled->path);
    free(spooled->bytes);
}

bool us_spool_take(const struct us_push_options *options, const struct us_spool_entry *entry,
                   struct us_spooled *spooled)
{
    if (!lock(options, entry, spooled))
        return false;
    size_t size = entry->size < LARGEST_FILE ? (size_t)entry->size : 0;
    spooled->bytes = malloc(size + 1);
    if (!spooled->bytes) {
        us_spool_release(spooled, false);
        return false;
    }
    char *newline = read(spooled->descriptor, spooled->bytes, size) == (ssize_t)size
                        ? memchr(spooled->bytes, '\n', size)
                        : NULL;
    if (newline) {
        *newline++ = '\0';
        spooled->request.query = spooled->bytes;
        spooled->request.body =
            (struct us_bytes){(uint8_t *)newline, size - (size_t)(newline - spooled->bytes)};
    }
    return true;
}

static bool make_room(const struct us_push_options *options, uint64_t size, uint64_t *dropped,
                      struct us_error *error)
{
    uint64_t cap = options->spool_bytes ? options->spool_bytes : DEFAULT_SPOOL_BYTES;
    struct us_spool_list list = {0};
    bool listed = list_requests(options, true, &list, error);
    for (size_t i = 0; listed && size <= cap && i < list.entries.count && list.bytes + size > cap;
         i++) {
        struct us_spooled oldest;
        if (lock(options, &list.entries.items[i], &oldest)) {
            *dropped += oldest.request.samples;
            list.bytes -= list.entries.items[i].size;
            us_spool_release(&oldest, true);
        }
    }
    us_vec_free(&list.entries);
    return listed && (list.bytes + size <= cap ||
                      us_fail(error, US_ERROR_LIMIT,
                              "the spool %s has no room for %" PRIu64 " bytes; raise --spool-size",
                              options->spool, size));
}

bool us_spool_add(const struct us_push_options *options, const struct us_request *request,
                  uint64_t *dropped, struct us_error *error)
{
    if (!make_room(options, strlen(request->query) + 1 + request->body.size, dropped, error))
        return false;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    char *path;
    if (asprintf(&path, "%s/%011lld%09ld-%d.%" PRIu64 ".%s", options->spool, (long long)now.tv_sec,
                 (long)now.tv_nsec, getpid(), request->samples,
                 us_protocol_name(options->protocol)) < 0)
        return us_fail_memory(error);
    struct us_sink sink;
    bool opened = us_sink_open(&sink, path, error);
    free(path);
    if (!opened)
        return false;
    (void)fchmod(sink.fd, S_IRUSR | S_IWUSR);
    us_put(&sink, request->query);
    us_put_char(&sink, '\n');
    us_put_bytes(&sink, request->body.data, request->body.size);
    return us_sink_commit(&sink, error);
}
