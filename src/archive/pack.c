#include "archive/pack.h"

#include "archive/tar.h"

#ifdef UNSPOOL_ARCHIVES

#include "archive/unpack.h"
#include "sys/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BLOCK = 1 << 18 };

struct packing {
    struct us_tar tar;
    struct archive *archive;
    struct us_sink *sink;
    struct us_archive_totals *totals;
    uint8_t *buffer;
    struct us_error *error;
};

static la_ssize_t put_block(struct archive *archive, void *context, const void *bytes, size_t size)
{
    (void)archive;
    struct us_sink *sink = ((struct packing *)context)->sink;
    if (sink)
        us_put_bytes(sink, bytes, size);
    return sink && sink->system_error ? -1 : (la_ssize_t)size;
}

static bool fail_writing(const struct packing *job)
{
    if (!job->sink->system_error)
        return us_tar_fail(&job->tar, job->archive, "cannot write", "the archive", job->error);
    errno = job->sink->system_error;
    return us_fail_errno(job->error, "cannot write the archive");
}

/* Entries have no times or owners, so the same input gives the same archive. */
static bool begin_entry(struct packing *job, const char *name, uint64_t size)
{
    struct archive_entry *entry = job->tar.entry_new();
    if (!entry)
        return us_fail_memory(job->error);
    job->tar.entry_set_pathname(entry, name);
    job->tar.entry_set_mode(entry, AE_IFREG | S_IRUSR | S_IWUSR);
    job->tar.entry_set_size(entry, (la_int64_t)size);
    int status = job->tar.write_header(job->archive, entry);
    job->tar.entry_free(entry);
    return status >= ARCHIVE_WARN || fail_writing(job);
}

static bool put_data(struct packing *job, struct us_bytes bytes)
{
    for (size_t done = 0; done < bytes.size; done += BLOCK) {
        size_t size = bytes.size - done < BLOCK ? bytes.size - done : BLOCK;
        if (job->tar.write_data(job->archive, bytes.data + done, size) != (la_ssize_t)size)
            return fail_writing(job);
    }
    return true;
}

static bool put_open_file(struct packing *job, const char *name, int fd, const char *path)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return us_fail_errno(job->error, "cannot read %s", path);
    if (!begin_entry(job, name, (uint64_t)status.st_size))
        return false;
    for (off_t left = status.st_size; left;) {
        ssize_t size =
            pread(fd, job->buffer, left < BLOCK ? (size_t)left : BLOCK, status.st_size - left);
        if (size <= 0)
            return size ? us_fail_errno(job->error, "cannot read %s", path)
                        : us_fail(job->error, US_ERROR_FORMAT, "%s shrank while it was read", path);
        if (!put_data(job, (struct us_bytes){job->buffer, (size_t)size}))
            return false;
        left -= size;
    }
    return true;
}

static bool put_file(struct packing *job, const char *name, const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return us_fail_errno(job->error, "cannot read %s", path);
    bool written = put_open_file(job, name, fd, path);
    close(fd);
    return written;
}

static int is_data_file(const struct dirent *entry)
{
    return !strcmp(entry->d_name, "data") || !strncmp(entry->d_name, "data.", strlen("data."));
}

static bool put_recording(struct packing *job, const char *recording, int replacement)
{
    if (replacement >= 0)
        return put_open_file(job, US_BUNDLE_RECORDING, replacement, "a temporary file");
    if (!us_is_folder(recording))
        return put_file(job, US_BUNDLE_RECORDING, recording);
    struct dirent **entries;
    int count = scandir(recording, &entries, is_data_file, versionsort);
    if (count < 0)
        return us_fail_errno(job->error, "cannot read %s", recording);
    bool written = true;
    for (int i = 0; i < count; i++) {
        char name[PATH_MAX], path[PATH_MAX];
        us_path(name, US_BUNDLE_RECORDING "/%s", entries[i]->d_name);
        written = written && (us_path(path, "%s/%s", recording, entries[i]->d_name)
                                  ? put_file(job, name, path)
                                  : us_fail_errno(job->error, "cannot read %s", recording));
        free(entries[i]);
    }
    free(entries);
    return written;
}

static bool put_used_file(void *context, const char *path, struct us_bytes bytes)
{
    struct packing *job = context;
    char name[PATH_MAX];
    if (!us_path(name, US_BUNDLE_ROOT "/%s", path))
        return us_fail_errno(job->error, "cannot archive %s", path);
    job->totals->files += bytes.size > 0;
    job->totals->bytes += bytes.size;
    return begin_entry(job, name, bytes.size) && put_data(job, bytes);
}

static bool put_version(struct packing *job)
{
    char text[16];
    size_t size = (size_t)snprintf(text, sizeof text, "%d\n", US_BUNDLE_VERSION);
    return begin_entry(job, US_BUNDLE_MARK, size) &&
           put_data(job, (struct us_bytes){(const uint8_t *)text, size});
}

static bool pack(struct packing *job, struct us_store *store, const char *recording,
                 int replacement)
{
    const struct us_tar *tar = &job->tar;
    if (tar->write_add_filter_zstd(job->archive) != ARCHIVE_OK ||
        tar->write_set_format_gnutar(job->archive) != ARCHIVE_OK ||
        tar->write_set_bytes_in_last_block(job->archive, 1) != ARCHIVE_OK ||
        tar->write_open(job->archive, job, NULL, put_block, NULL) != ARCHIVE_OK)
        return fail_writing(job);
    return put_version(job) && put_recording(job, recording, replacement) &&
           us_store_files(store, put_used_file, job) &&
           (tar->write_close(job->archive) == ARCHIVE_OK || fail_writing(job));
}

bool us_write_archive(struct us_store *store, const char *recording, int replacement,
                      struct us_sink *sink, struct us_archive_totals *totals,
                      struct us_error *error)
{
    struct packing job = {.sink = sink, .totals = totals, .error = error};
    *totals = (struct us_archive_totals){0};
    if (!us_tar_load(&job.tar, error))
        return false;
    job.archive = job.tar.write_new();
    job.buffer = malloc(BLOCK);
    bool written = job.archive && job.buffer ? pack(&job, store, recording, replacement)
                                             : us_fail_memory(error);
    job.sink = NULL; /* freeing an unfinished archive pads it, which must not look like success */
    job.tar.free(job.archive);
    free(job.buffer);
    return written;
}

#else

bool us_write_archive(struct us_store *store, const char *recording, int replacement,
                      struct us_sink *sink, struct us_archive_totals *totals,
                      struct us_error *error)
{
    (void)store, (void)recording, (void)replacement, (void)sink, (void)totals;
    return us_fail(error, US_ERROR_USAGE, US_NO_ARCHIVES);
}

#endif
