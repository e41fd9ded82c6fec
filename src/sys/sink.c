#include "sys/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUFFER_SIZE = 128 << 10, NAME_ATTEMPTS = 100 };

#define OWN_FILES "/proc/self/fd"

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

/* Beside the target, so that renaming it is atomic. Links `unnamed` there, or creates a file if
 * that is null. */
static int name_temporary(struct us_sink *sink, const char *unnamed, mode_t mode)
{
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        char *name;
        if (asprintf(&name, "%.*s.unspool-%d-%d", folder_length(sink->path), sink->path, getpid(),
                     attempt) < 0)
            return -1;
        int result = unnamed ? linkat(AT_FDCWD, unnamed, AT_FDCWD, name, AT_SYMLINK_FOLLOW)
                             : open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (result >= 0) {
            sink->temporary_path = name;
            return result;
        }
        free(name);
        if (errno != EEXIST)
            break;
    }
    return -1;
}

/* A file without a name leaves nothing behind when the process is killed. */
static int create_temporary(struct us_sink *sink, mode_t mode)
{
    char *folder;
    if (asprintf(&folder, "%.*s.", folder_length(sink->path), sink->path) < 0)
        return -1;
    int fd =
        access(OWN_FILES, X_OK) == 0 ? open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, mode) : -1;
    free(folder);
    sink->unnamed = fd >= 0;
    return sink->unnamed ? fd : name_temporary(sink, NULL, mode);
}

static int open_target(struct us_sink *sink, const char *path)
{
    if (strcmp(path, "-") == 0)
        return (sink->path = strdup("standard output")) ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)
                                                        : -1;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    bool replace = exists && S_ISREG(status.st_mode);
    /* Write through a symbolic link rather than over it. */
    sink->path = replace ? realpath(path, NULL) : strdup(path);
    if (!sink->path)
        return -1;
    if (exists && !replace)
        return open(path, O_WRONLY | O_CLOEXEC);
    return create_temporary(sink, replace ? status.st_mode & 0777 : 0666);
}

bool us_sink_open(struct us_sink *sink, const char *path, struct us_error *error)
{
    *sink = (struct us_sink){.buffer = malloc(BUFFER_SIZE), .capacity = BUFFER_SIZE, .fd = -1};
    if (sink->buffer)
        sink->fd = open_target(sink, path);
    if (sink->fd >= 0)
        return true;
    us_fail_errno(error, "cannot write %s", path);
    us_sink_discard(sink);
    return false;
}

void us_sink_open_memory(struct us_sink *sink)
{
    *sink = (struct us_sink){.fd = -1};
}

static void write_all(struct us_sink *sink, const char *bytes, size_t size)
{
    while (size && !sink->system_error) {
        ssize_t written = write(sink->fd, bytes, size);
        if (written >= 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (errno != EINTR) {
            sink->system_error = errno;
        }
    }
}

static bool grow(struct us_sink *sink, size_t size)
{
    size_t capacity = (sink->used + size) * 2 + 256;
    char *buffer = sink->system_error ? NULL : realloc(sink->buffer, capacity);
    if (!buffer) {
        sink->system_error = ENOMEM;
        return false;
    }
    sink->buffer = buffer;
    sink->capacity = capacity;
    return true;
}

void us_put_slowly(struct us_sink *sink, const void *bytes, size_t size)
{
    if (!size)
        return;
    if (sink->fd >= 0) {
        write_all(sink, sink->buffer, sink->used);
        sink->used = 0;
        if (size >= sink->capacity) {
            write_all(sink, bytes, size);
            return;
        }
    } else if (!grow(sink, size)) {
        return;
    }
    memcpy(sink->buffer + sink->used, bytes, size);
    sink->used += size;
}

bool us_sink_commit(struct us_sink *sink, struct us_error *error)
{
    if (sink->fd >= 0) {
        write_all(sink, sink->buffer, sink->used);
        char link[sizeof OWN_FILES + 16];
        snprintf(link, sizeof link, OWN_FILES "/%d", sink->fd);
        if (sink->unnamed && !sink->system_error && name_temporary(sink, link, 0) < 0)
            sink->system_error = errno;
        if (close(sink->fd) != 0 && !sink->system_error)
            sink->system_error = errno;
        sink->fd = -1;
    }
    if (!sink->system_error && sink->temporary_path) {
        if (rename(sink->temporary_path, sink->path) == 0) {
            free(sink->temporary_path);
            sink->temporary_path = NULL;
        } else {
            sink->system_error = errno;
        }
    }
    errno = sink->system_error;
    bool written =
        !errno || us_fail_errno(error, "cannot write %s", sink->path ? sink->path : "text");
    us_sink_discard(sink);
    return written;
}

bool us_sink_finish(struct us_sink *sink, bool written, struct us_error *error)
{
    if (written)
        return us_sink_commit(sink, error);
    if (sink->fd >= 0)
        write_all(sink, sink->buffer, sink->used);
    us_sink_discard(sink);
    return false;
}

void us_sink_discard(struct us_sink *sink)
{
    if (sink->fd >= 0)
        close(sink->fd);
    if (sink->temporary_path)
        unlink(sink->temporary_path);
    free(sink->temporary_path);
    free(sink->path);
    free(sink->buffer);
    *sink = (struct us_sink){.fd = -1};
}

void us_put_decimal(struct us_sink *sink, uint64_t value)
{
    char digits[20];
    size_t first = sizeof digits;
    do
        digits[--first] = (char)('0' + value % 10);
    while (value /= 10);
    us_put_bytes(sink, digits + first, sizeof digits - first);
}

void us_put_hex(struct us_sink *sink, uint64_t value, unsigned width)
{
    char digits[32];
    memset(digits, ' ', sizeof digits);
    size_t first = sizeof digits;
    do
        digits[--first] = "0123456789abcdef"[value & 15];
    while (value >>= 4);
    if (width <= sizeof digits && sizeof digits - width < first)
        first = sizeof digits - width;
    us_put_bytes(sink, digits + first, sizeof digits - first);
}

void us_put_format(struct us_sink *sink, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        sink->system_error = sink->system_error ? sink->system_error : ENOMEM;
        return;
    }
    us_put_bytes(sink, text, (size_t)length);
    free(text);
}
