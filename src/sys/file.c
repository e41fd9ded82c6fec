#include "sys/file.h"

#include "base/vec.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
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

int64_t us_file_nanoseconds(int64_t seconds, int64_t rest)
{
    const int64_t second = 1000000000, most = INT64_MAX / second / 2;
    return seconds < 0 ? 0 : (seconds < most ? seconds : most) * second + rest;
}

bool us_file_examine(struct us_file_facts *facts, int fd)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return false;
    if (!S_ISREG(status.st_mode))
        return refuse(ENODEV);
    *facts = (struct us_file_facts){
        .device = status.st_dev,
        .inode = status.st_ino,
        .size = (uint64_t)status.st_size,
        .modified = us_file_nanoseconds(status.st_mtim.tv_sec, status.st_mtim.tv_nsec),
        .changed = us_file_nanoseconds(status.st_ctim.tv_sec, status.st_ctim.tv_nsec),
        .owner = status.st_uid,
        .mode = status.st_mode,
        .links = (uint32_t)status.st_nlink};
    struct statx more;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &more) == 0 && more.stx_mask & STATX_BTIME)
        facts->born = us_file_nanoseconds(more.stx_btime.tv_sec, more.stx_btime.tv_nsec);
    uint32_t generation[2] = {0}; /* declared as a long, but written as an int */
    if (ioctl(fd, FS_IOC_GETVERSION, generation) == 0)
        facts->generation = generation[0];
    return true;
}

/* Maps the file, or with a `source` of -1 as much fresh memory. */
static bool map_as_large(struct us_file *file, int fd, int source)
{
    *file = (struct us_file){0};
    if (!us_file_examine(&file->facts, fd))
        return false;
    size_t size = (size_t)file->facts.size;
    if (size != file->facts.size)
        return refuse(EFBIG);
    if (!size)
        return true;
    void *data = source < 0 ? mmap(NULL, size, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0)
                            : mmap(NULL, size, PROT_READ, MAP_PRIVATE, source, 0);
    if (data == MAP_FAILED)
        return false;
    file->bytes = (struct us_bytes){data, size};
    file->storage = source < 0 ? US_FILE_ANONYMOUS : US_FILE_MAPPED;
    return true;
}

bool us_file_map_open(struct us_file *file, int fd)
{
    return map_as_large(file, fd, fd);
}

bool us_file_copy_open(struct us_file *file, int fd)
{
    if (!map_as_large(file, fd, -1))
        return false;
    struct us_file_facts after;
    if (pread(fd, (void *)file->bytes.data, file->bytes.size, 0) == (ssize_t)file->bytes.size &&
        us_file_examine(&after, fd) && after.modified == file->facts.modified)
        return true;
    us_file_close(file);
    return refuse(ESTALE);
}

static bool close_after(int fd, bool result)
{
    int cause = errno;
    close(fd);
    errno = cause;
    return result;
}

static int open_regular(int folder, const char *path, bool follow)
{
    /* Merely opening a device can have effects, so look first. */
    struct stat status;
    if (fstatat(folder, path, &status, follow ? 0 : AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ENODEV;
        return -1;
    }
    return openat(folder, path,
                  O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | (follow ? 0 : O_NOFOLLOW));
}

int us_file_open(const char *root, const char *path)
{
    if (!root)
        return open_regular(AT_FDCWD, path, true);
    char resolved[PATH_MAX];
    return resolve_under(resolved, root, path) ? open_regular(AT_FDCWD, resolved, false) : -1;
}

int us_folder_open(const char *root, const char *path)
{
    char resolved[PATH_MAX];
    return !root || resolve_under(resolved, root, path)
               ? open(root ? resolved : path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
               : -1;
}

int us_file_open_at(int folder, const char *path)
{
    return open_regular(folder, path, false);
}

bool us_file_map(struct us_file *file, const char *root, const char *path)
{
    *file = (struct us_file){0};
    int fd = us_file_open(root, path);
    return fd >= 0 && close_after(fd, us_file_map_open(file, fd));
}

bool us_path_examine(struct us_file_facts *facts, const char *root, const char *path)
{
    int fd = us_file_open(root, path);
    return fd >= 0 && close_after(fd, us_file_examine(facts, fd));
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
    bool mapped = us_file_map_open(file, fd) && file->bytes.size;
    if (file->bytes.size > limit) {
        us_file_close(file);
        return close_after(fd, refuse(EFBIG));
    }
    return close_after(fd, mapped || read_descriptor(file, fd, limit));
}

void us_file_page_out(const struct us_file *file, struct us_bytes part)
{
    size_t lead = (uintptr_t)part.data % (size_t)sysconf(_SC_PAGESIZE);
    if (file->storage == US_FILE_MAPPED && part.size)
        madvise((void *)(part.data - lead), lead + part.size, MADV_DONTNEED);
}

void us_file_close(struct us_file *file)
{
    if (file->storage == US_FILE_MAPPED || file->storage == US_FILE_ANONYMOUS)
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
