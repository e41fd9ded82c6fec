#include "perfdata/seekable.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SMALLEST_MAPPING = 64 << 10 }; /* copying less is cheaper, and spares the map count */

struct mapped_chunk {
    struct us_chunk chunk;
    void *address;
};

static bool fail_shrunk(const struct us_seekable *file, struct us_error *error)
{
    return us_fail(error, US_ERROR_FORMAT, "%s shrank while it was being read", file->name);
}

bool us_seekable_read(const struct us_seekable *file, uint64_t offset, void *buffer, size_t size,
                      struct us_error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file->fd, (char *)buffer + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0)
            return fail_shrunk(file, error);
        else if (errno != EINTR)
            return us_fail_errno(error, "cannot read %s", file->name);
    }
    return true;
}

static void unmap(struct us_chunk *chunk)
{
    munmap(((struct mapped_chunk *)chunk)->address, chunk->size);
    free(chunk);
}

static void page_out(const struct us_chunk *chunk)
{
    madvise(((const struct mapped_chunk *)chunk)->address, chunk->size, MADV_DONTNEED);
}

static bool map(const struct us_seekable *file, uint64_t offset, size_t size, struct us_span *span)
{
    size_t lead = (size_t)(offset % (uint64_t)sysconf(_SC_PAGESIZE));
    struct mapped_chunk *mapped = malloc(sizeof *mapped);
    if (!mapped)
        return false;
    mapped->address =
        mmap(NULL, lead + size, PROT_READ, MAP_PRIVATE, file->fd, (off_t)(offset - lead));
    if (mapped->address == MAP_FAILED) {
        free(mapped);
        return false;
    }
    atomic_init(&mapped->chunk.references, 1);
    mapped->chunk.destroy = unmap;
    mapped->chunk.page_out = page_out;
    mapped->chunk.size = lead + size;
    *span = (struct us_span){&mapped->chunk, {(const uint8_t *)mapped->address + lead, size}};
    return true;
}

bool us_seekable_load(const struct us_seekable *file, uint64_t offset, size_t size,
                      struct us_span *span, struct us_error *error)
{
    /* Not every file system can map. */
    if (file->map && size >= SMALLEST_MAPPING && map(file, offset, size, span))
        return true;
    uint8_t *bytes;
    struct us_chunk *chunk = us_chunk_create(size, &bytes);
    if (!chunk)
        return us_fail_memory(error);
    if (!us_seekable_read(file, offset, bytes, size, error)) {
        us_chunk_release(chunk);
        return false;
    }
    *span = (struct us_span){chunk, {bytes, size}};
    return true;
}

bool us_seekable_check_size(const struct us_seekable *file, struct us_error *error)
{
    struct stat status;
    return fstat(file->fd, &status) != 0 || (uint64_t)status.st_size >= file->size ||
           fail_shrunk(file, error);
}

static const char *temporary_folder(void)
{
    const char *folder = secure_getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static bool fail_temporary(const char *name, struct us_error *error)
{
    return us_fail_errno(error,
                         "%s needs a temporary file, but %s (set TMPDIR to change it) refuses",
                         name, temporary_folder());
}

bool us_seekable_create_temporary(struct us_seekable *file, const char *name,
                                  struct us_error *error)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/unspool-XXXXXX", temporary_folder());
    *file = (struct us_seekable){.fd = mkostemp(path, O_CLOEXEC), .name = name};
    if (file->fd < 0)
        return fail_temporary(name, error);
    unlink(path);
    return true;
}

bool us_seekable_append(struct us_seekable *file, struct us_bytes bytes, struct us_error *error)
{
    if (!us_write_bytes(file->fd, bytes))
        return fail_temporary(file->name, error);
    file->size += bytes.size;
    return true;
}

void us_seekable_discard(const struct us_seekable *file, uint64_t offset, size_t size)
{
    (void)fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                    (off_t)size);
}

bool us_write_bytes(int fd, struct us_bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = write(fd, bytes.data + done, bytes.size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return false;
    }
    return true;
}
