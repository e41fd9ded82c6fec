#include "sys/file.h"

#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_LINKS = 40, READ_STEP = 1 << 16 };

static bool refuse(int cause)
{
    errno = cause;
    return false;
}

bool us_path(char path[PATH_MAX], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    return (length >= 0 && length < PATH_MAX) || refuse(ENAMETOOLONG);
}

bool us_is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && (S_ISDIR(status.st_mode) || refuse(ENOTDIR));
}

bool us_is_readable(const char *path)
{
    return access(path, R_OK) == 0 && (!us_is_folder(path) || refuse(EISDIR));
}

const char *us_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Applies the first component of `*rest` to `path`, whose first `floor` bytes always stay. */
static bool step(char path[PATH_MAX], size_t floor, const char **rest)
{
    const char *name = *rest;
    size_t size = strcspn(name, "/"), length = strlen(path);
    *rest = name + size + strspn(name + size, "/");
    if (size == 0 || (size == 1 && name[0] == '.'))
        return true;
    if (size == 2 && name[0] == '.' && name[1] == '.') {
        char *slash = strrchr(path + floor, '/');
        if (slash)
            *slash = '\0';
        return true;
    }
    if (length + size + 2 > PATH_MAX)
        return refuse(ENAMETOOLONG);
    path[length] = '/';
    memcpy(path + length + 1, name, size);
    path[length + 1 + size] = '\0';
    return true;
}

bool us_path_normalize(char result[PATH_MAX], const char *path)
{
    result[0] = '\0';
    while (*path)
        if (!step(result, 0, &path))
            return false;
    if (!result[0])
        return refuse(EINVAL);
    memmove(result, result + 1, strlen(result));
    return true;
}

/* Follows links as the kernel would after a chroot. */
static bool resolve_under(char result[PATH_MAX], const char *root, const char *path)
{
    char pending[PATH_MAX], target[PATH_MAX], joined[PATH_MAX];
    if (!us_path(result, "%s", root))
        return false;
    size_t floor = strlen(root);
    for (unsigned links = 0; *path;) {
        if (!step(result, floor, &path))
            return false;
        if (!result[floor])
            continue;
        ssize_t length = readlink(result, target, sizeof target - 1);
        if (length < 0 && errno == EINVAL)
            continue;
        if (length < 0)
            return false;
        if (++links > MAX_LINKS)
            return refuse(ELOOP);
        target[length] = '\0';
        if (!us_path(joined, "../%s/%s", target, path))
            return false;
        if (target[0] == '/')
            result[floor] = '\0';
        path = memcpy(pending, joined, strlen(joined) + 1);
    }
    return true;
}

static bool map_descriptor(struct us_file *file, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode))
        return refuse(ENODEV);
    size_t size = (size_t)status.st_size;
    if ((off_t)size != status.st_size)
        return refuse(EFBIG);
    void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    if (data == MAP_FAILED)
        return false;
    *file = (struct us_file){.bytes = {data, size},
                             .storage = size ? US_FILE_MAPPED : US_FILE_BORROWED,
                             .device = status.st_dev,
                             .inode = status.st_ino,
                             .changed = status.st_ctime,
                             .modified = us_modified(&status)};
    return true;
}

static bool close_after(int fd, bool result)
{
    int cause = errno;
    close(fd);
    errno = cause;
    return result;
}

static bool map_regular(struct us_file *file, int folder, const char *path, bool follow)
{
    /* Merely opening a device can have effects, so look first. */
    struct stat status;
    if (fstatat(folder, path, &status, follow ? 0 : AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (!S_ISREG(status.st_mode))
        return refuse(S_ISDIR(status.st_mode) ? EISDIR : ENODEV);
    int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | (follow ? 0 : O_NOFOLLOW);
    int fd = openat(folder, path, flags);
    return fd >= 0 && close_after(fd, map_descriptor(file, fd));
}

bool us_file_map(struct us_file *file, const char *root, const char *path)
{
    *file = (struct us_file){0};
    if (!root)
        return map_regular(file, AT_FDCWD, path, true);
    char resolved[PATH_MAX];
    return resolve_under(resolved, root, path) && map_regular(file, AT_FDCWD, resolved, false);
}

int us_folder_open(const char *root, const char *path)
{
    char resolved[PATH_MAX];
    return resolve_under(resolved, root, path) ? open(resolved, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                                               : -1;
}

bool us_file_map_at(struct us_file *file, int folder, const char *path)
{
    *file = (struct us_file){0};
    return map_regular(file, folder, path, false);
}

static bool read_descriptor(struct us_file *file, int fd, size_t limit)
{
    US_VEC(uint8_t) buffer = {0};
    for (;;) {
        ssize_t size = -1;
        if (buffer.count > limit)
            errno = EFBIG;
        else if (!us_vec_reserve(&buffer, buffer.count + READ_STEP))
            errno = ENOMEM;
        else
            size = read(fd, buffer.items + buffer.count, buffer.capacity - buffer.count);
        if (size == 0)
            break;
        if (size > 0) {
            buffer.count += (size_t)size;
        } else if (errno != EINTR) {
            free(buffer.items);
            return false;
        }
    }
    *file = (struct us_file){.bytes = {buffer.items, buffer.count}, .storage = US_FILE_ALLOCATED};
    return true;
}

bool us_file_read(struct us_file *file, const char *path, size_t limit)
{
    *file = (struct us_file){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return false;
    bool mapped = map_descriptor(file, fd) && file->bytes.size;
    return close_after(fd, mapped || read_descriptor(file, fd, limit));
}

void us_file_close(struct us_file *file)
{
    if (file->storage == US_FILE_MAPPED)
        munmap((void *)file->bytes.data, file->bytes.size);
    else if (file->storage == US_FILE_ALLOCATED)
        free((void *)file->bytes.data);
    *file = (struct us_file){0};
}

bool us_make_parents(const char *path, unsigned mode)
{
    char folder[PATH_MAX];
    if (!us_path(folder, "%s", path))
        return false;
    for (char *slash = folder; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(folder, (mode_t)mode) != 0 && errno != EEXIST)
            return false;
        *slash = '/';
    }
    return true;
}

bool us_write_all(int fd, struct us_bytes bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t size = write(fd, bytes.data + done, bytes.size - done);
        if (size < 0 && errno != EINTR)
            return false;
        done += size < 0 ? 0 : (size_t)size;
    }
    return true;
}
