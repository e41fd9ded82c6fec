#include "archive/unpack.h"

#include "archive/tar.h"
#include "base/arena.h"
#include "base/vec.h"
#include "sys/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zstd.h>

enum { BLOCK = 1 << 18, MAX_DEPTH = 64 };

struct us_bundle {
    US_VEC(const char *) made; /* every file and folder, parents first */
    struct us_arena paths;
    const char *recording, *root;
};

/* The first entry's name is the first thing in a tar file. */
static bool is_bundle(int fd, uint8_t *buffer)
{
    ssize_t size = pread(fd, buffer, sizeof US_BUNDLE_MARK, 0);
    if (size != sizeof US_BUNDLE_MARK)
        return false;
    if (us_load32(buffer, false) != ZSTD_MAGICNUMBER)
        return !memcmp(buffer, US_BUNDLE_MARK, sizeof US_BUNDLE_MARK);
    size = pread(fd, buffer, BLOCK, 0);
    char name[sizeof US_BUNDLE_MARK] = "";
    ZSTD_DStream *stream = size > 0 ? ZSTD_createDStream() : NULL;
    if (stream)
        ZSTD_decompressStream(stream, &(ZSTD_outBuffer){name, sizeof name, 0},
                              &(ZSTD_inBuffer){buffer, (size_t)size, 0});
    ZSTD_freeDStream(stream);
    return !memcmp(name, US_BUNDLE_MARK, sizeof name);
}

#ifdef UNSPOOL_ARCHIVES

struct unpacking {
    struct us_bundle *bundle;
    struct us_tar tar;
    struct archive *archive;
    const char *name, *folder;
    uint8_t *buffer;
    uint64_t total;
    struct us_error *error;
};

static bool fail_reading(const struct unpacking *job)
{
    return us_tar_fail(&job->tar, job->archive, "cannot read the archive", job->name, job->error);
}

static bool fail_writing(const struct unpacking *job, const char *path)
{
    return us_fail_errno(job->error, "cannot unpack %s to %s", job->name, path);
}

/* Lists a path before it is made, so that nothing is ever left behind. Null on failure. */
static const char *plan(struct unpacking *job, const char *path)
{
    struct us_bundle *bundle = job->bundle;
    if (bundle->made.count >= US_BUNDLE_MAX_ENTRIES) {
        us_fail(job->error, US_ERROR_LIMIT, "%s: more than %d files and folders", job->name,
                US_BUNDLE_MAX_ENTRIES);
        return NULL;
    }
    const char *copy = us_arena_string(&bundle->paths, path, strlen(path));
    if (copy && us_vec_push(&bundle->made, copy))
        return copy;
    us_fail_memory(job->error);
    return NULL;
}

static bool make_parents(struct unpacking *job, char *path)
{
    unsigned depth = 0;
    for (char *slash = path + strlen(job->folder); (slash = strchr(slash + 1, '/'));) {
        if (++depth > MAX_DEPTH)
            return us_fail(job->error, US_ERROR_LIMIT, "%s: an entry is more than %d folders deep",
                           job->name, MAX_DEPTH);
        *slash = '\0';
        if (!us_is_folder(path) &&
            !(plan(job, path) && (mkdir(path, S_IRWXU) == 0 || fail_writing(job, path))))
            return false;
        *slash = '/';
    }
    return true;
}

static bool has_room(struct unpacking *job, uint64_t size)
{
    if (size > US_BUNDLE_MAX_BYTES - job->total)
        return us_fail(job->error, US_ERROR_LIMIT, "%s: unpacks to more than %" PRIu64 " GiB",
                       job->name, US_BUNDLE_MAX_BYTES >> 30);
    job->total += size;
    struct statvfs space;
    if (statvfs(job->folder, &space) == 0 && space.f_blocks &&
        size > (uint64_t)space.f_bavail * space.f_frsize)
        return us_fail(job->error, US_ERROR_LIMIT,
                       "%s: no room for %" PRIu64 " bytes in %s; set TMPDIR to a larger place",
                       job->name, size, job->folder);
    return true;
}

static bool copy_data(struct unpacking *job, int fd, const char *path)
{
    for (;;) {
        la_ssize_t size = job->tar.read_data(job->archive, job->buffer, BLOCK);
        if (size <= 0)
            return size == 0 || fail_reading(job);
        if (!us_write_all(fd, (struct us_bytes){job->buffer, (size_t)size}))
            return fail_writing(job, path);
    }
}

/* Only plain files are made, under names without "..", in a new folder: nothing can lead out. */
static bool unpack_entry(struct unpacking *job, struct archive_entry *entry)
{
    const char *name = job->tar.entry_pathname(entry);
    if (job->tar.entry_filetype(entry) == AE_IFDIR)
        return true;
    char relative[PATH_MAX], path[PATH_MAX];
    if (!name || !us_path_normalize(relative, name) || strcmp(relative, name) != 0 ||
        job->tar.entry_filetype(entry) != AE_IFREG || job->tar.entry_hardlink(entry))
        return us_fail(job->error, US_ERROR_FORMAT,
                       "%s: the entry \"%.200s\" is not a plain file inside the archive's folder",
                       job->name, name ? name : "");
    if (!us_path(path, "%s/%s", job->folder, relative))
        return fail_writing(job, job->folder);
    if (!has_room(job, (uint64_t)job->tar.entry_size(entry)) || !make_parents(job, path) ||
        !plan(job, path))
        return false;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return fail_writing(job, path);
    bool copied = copy_data(job, fd, path);
    return (close(fd) == 0 || !copied || fail_writing(job, path)) && copied;
}

static bool check_version(struct unpacking *job)
{
    struct archive_entry *entry;
    char text[16] = "";
    if (job->tar.read_next_header(job->archive, &entry) < ARCHIVE_WARN ||
        job->tar.read_data(job->archive, text, sizeof text - 1) < 0)
        return fail_reading(job);
    unsigned long version = strtoul(text, NULL, 10);
    return version == US_BUNDLE_VERSION ||
           us_fail(job->error, US_ERROR_FORMAT,
                   "%s is an archive of version %lu, and this unspool reads version %d", job->name,
                   version, US_BUNDLE_VERSION);
}

static bool make_folder(struct unpacking *job)
{
    struct us_bundle *bundle = job->bundle;
    const char *place = getenv("TMPDIR");
    char path[PATH_MAX];
    if (!us_path(path, "%s/unspool-XXXXXX", place && *place ? place : "/tmp") || !mkdtemp(path))
        return fail_writing(job, path);
    if (!(job->folder = plan(job, path))) {
        rmdir(path);
        return false;
    }
    if (!us_path(path, "%s/" US_BUNDLE_RECORDING, job->folder))
        return fail_writing(job, job->folder);
    if (!(bundle->recording = us_arena_string(&bundle->paths, path, strlen(path))))
        return us_fail_memory(job->error);
    us_path(path, "%s/" US_BUNDLE_ROOT, job->folder);
    return (bundle->root = plan(job, path)) &&
           (mkdir(path, S_IRWXU) == 0 || fail_writing(job, path));
}

static bool unpack_entries(struct unpacking *job)
{
    struct archive_entry *entry;
    for (int status, count = 0;
         (status = job->tar.read_next_header(job->archive, &entry)) != ARCHIVE_EOF;) {
        if (status != ARCHIVE_OK && status != ARCHIVE_WARN)
            return fail_reading(job);
        if (++count > US_BUNDLE_MAX_ENTRIES)
            return us_fail(job->error, US_ERROR_LIMIT, "%s: more than %d entries", job->name,
                           US_BUNDLE_MAX_ENTRIES);
        if (!unpack_entry(job, entry))
            return false;
    }
    return access(job->bundle->recording, F_OK) == 0 ||
           us_fail(job->error, US_ERROR_FORMAT, "%s: the archive holds no recording", job->name);
}

static bool unpack(struct us_bundle *bundle, int fd, const char *name, uint8_t *buffer,
                   struct us_error *error)
{
    struct unpacking job = {.bundle = bundle, .name = name, .buffer = buffer, .error = error};
    if (!us_tar_load(&job.tar, error))
        return false;
    if (!(job.archive = job.tar.read_new()))
        return us_fail_memory(error);
    bool opened = job.tar.read_support_filter_zstd(job.archive) == ARCHIVE_OK &&
                  job.tar.read_support_format_tar(job.archive) == ARCHIVE_OK &&
                  job.tar.read_open_fd(job.archive, fd, BLOCK) == ARCHIVE_OK;
    bool unpacked = (opened || fail_reading(&job)) && check_version(&job) && make_folder(&job) &&
                    unpack_entries(&job);
    job.tar.free(job.archive);
    return unpacked;
}

#else

static bool unpack(struct us_bundle *bundle, int fd, const char *name, uint8_t *buffer,
                   struct us_error *error)
{
    (void)bundle, (void)fd, (void)buffer;
    return us_fail(error, US_ERROR_USAGE, "%s is an archive, and " US_NO_ARCHIVES, name);
}

#endif

static bool open_descriptor(int fd, const char *name, struct us_bundle **result,
                            struct us_error *error)
{
    uint8_t *buffer = malloc(BLOCK);
    bool opened = buffer || us_fail_memory(error);
    if (buffer && is_bundle(fd, buffer)) {
        struct us_bundle *bundle = calloc(1, sizeof *bundle);
        opened = bundle ? unpack(bundle, fd, name, buffer, error) : us_fail_memory(error);
        if (opened)
            *result = bundle;
        else
            us_bundle_close(bundle);
    }
    free(buffer);
    return opened;
}

bool us_bundle_open(const char *path, struct us_bundle **bundle, struct us_error *error)
{
    *bundle = NULL;
    if (!strcmp(path, "-"))
        return open_descriptor(STDIN_FILENO, "standard input", bundle, error);
    struct stat status;
    int fd = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                 ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    if (fd < 0)
        return true;
    bool opened = open_descriptor(fd, path, bundle, error);
    close(fd);
    return opened;
}

const char *us_bundle_recording(const struct us_bundle *bundle)
{
    return bundle->recording;
}

void us_bundle_store_options(const struct us_bundle *bundle, struct us_store_options *options)
{
    if (options->symfs)
        us_warn(&options->warnings, "an archive brings its own binaries, so --symfs is not used");
    options->symfs = bundle->root;
    options->sealed = true;
}

void us_bundle_remove_files(const struct us_bundle *bundle)
{
    for (size_t i = bundle ? bundle->made.count : 0; i; i--)
        if (unlink(bundle->made.items[i - 1]) != 0)
            rmdir(bundle->made.items[i - 1]);
}

void us_bundle_close(struct us_bundle *bundle)
{
    if (!bundle)
        return;
    us_bundle_remove_files(bundle);
    us_vec_free(&bundle->made);
    us_arena_free(&bundle->paths);
    free(bundle);
}
