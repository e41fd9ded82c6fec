#include "record/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static bool set_aside(struct us_record_file *file, bool worth_keeping)
{
    if (!worth_keeping)
        return !unlink(file->path);
    char *old_path;
    if (asprintf(&old_path, "%s.old.%d", file->path, getpid()) < 0)
        return false;
    if (rename(file->path, old_path)) {
        free(old_path);
        return false;
    }
    file->old_path = old_path;
    return true;
}

static bool is_at(int descriptor, const char *path)
{
    struct stat ours, there;
    return !fstat(descriptor, &ours) && !stat(path, &there) && ours.st_dev == there.st_dev &&
           ours.st_ino == there.st_ino;
}

/* A recorder keeps its file locked. False, with EBUSY, if another one has or has just moved it. */
static bool lock(int descriptor, const char *path)
{
    bool busy =
        (fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) && errno == EAGAIN) ||
        !is_at(descriptor, path);
    errno = EBUSY;
    return !busy;
}

static bool set_aside_if_unused(struct us_record_file *file, bool worth_keeping)
{
    int earlier = open(file->path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    bool done = (earlier < 0 || lock(earlier, file->path)) && set_aside(file, worth_keeping);
    int cause = errno;
    if (earlier >= 0)
        close(earlier);
    errno = cause;
    return done;
}

static int create_private(const char *path)
{
    return open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static int open_target(struct us_record_file *file, const char *path, struct us_patience patience)
{
    if (!strcmp(path, "-")) {
        file->name = "standard output";
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    }
    struct stat status;
    bool exists = !stat(path, &status);
    if (exists && !S_ISREG(status.st_mode))
        return us_open_patiently(path, patience);
    /* Write through a symbolic link rather than over it. */
    file->path = exists ? realpath(path, NULL) : strdup(path);
    if (!file->path || (exists && !set_aside_if_unused(file, status.st_size > 0)))
        return -1;
    int descriptor = create_private(file->path);
    if (descriptor < 0 || lock(descriptor, file->path))
        return descriptor;
    close(descriptor);
    errno = EBUSY;
    return -1;
}

bool us_record_file_create(struct us_record_file *file, const char *path,
                           struct us_patience patience, struct us_error *error)
{
    *file = (struct us_record_file){.name = path};
    file->descriptor = open_target(file, path, patience);
    file->open = file->descriptor >= 0;
    if (file->open)
        return true;
    if (errno == EBUSY)
        us_fail(error, US_ERROR_SYSTEM,
                "another recording is being written to %s; name a file of its own with -o",
                file->name);
    else
        us_fail_errno(error, "cannot write %s", file->name);
    us_record_file_undo(file);
    return false;
}

bool us_record_file_keep_earlier_as(struct us_record_file *file, const char *name,
                                    struct us_error *error)
{
    if (rename(file->old_path, name))
        return us_fail_errno(error, "cannot keep the earlier recording as %s", name);
    free(file->old_path);
    file->old_path = NULL;
    return true;
}

bool us_record_file_confirm(struct us_record_file *file, bool worthless, struct us_error *error)
{
    if (!file->old_path)
        return true;
    char *name = strndup(file->old_path, strlen(file->path) + strlen(".old"));
    bool dropped = name && worthless && !access(name, F_OK) && !unlink(file->old_path);
    bool ok = dropped ||
              (name ? us_record_file_keep_earlier_as(file, name, error) : us_fail_memory(error));
    free(name);
    return ok;
}

static bool copy_to(int descriptor, const char *path)
{
    int copy = create_private(path);
    if (copy < 0)
        return false;
    off_t offset = 0;
    ssize_t sent;
    do
        sent = sendfile(copy, descriptor, &offset, 1 << 30);
    while (sent > 0);
    return !close(copy) && !sent;
}

bool us_record_file_check(const struct us_record_file *file, struct us_error *error)
{
    if (!file->path || is_at(file->descriptor, file->path))
        return true;
    char *rescue;
    if (asprintf(&rescue, "%s.saved.%d", file->path, getpid()) < 0)
        return us_fail_memory(error);
    if (copy_to(file->descriptor, rescue))
        us_fail(error, US_ERROR_SYSTEM,
                "%s was moved or deleted while it was being written; the recording is in %s",
                file->name, rescue);
    else
        us_fail_errno(
            error,
            "%s was moved or deleted while it was being written, and %s cannot take its place",
            file->name, rescue);
    free(rescue);
    return false;
}

bool us_record_file_move(const struct us_record_file *file, const char *path,
                         struct us_error *error)
{
    return (is_at(file->descriptor, file->path) ? !rename(file->path, path)
                                                : copy_to(file->descriptor, path)) ||
           us_fail_errno(error, "cannot write %s", path);
}

bool us_record_file_close(struct us_record_file *file, struct us_error *error)
{
    bool ok = !file->open || !close(file->descriptor) ||
              us_fail_errno(error, "cannot write %s", file->name);
    free(file->path);
    free(file->old_path);
    *file = (struct us_record_file){0};
    return ok;
}

void us_record_file_undo(struct us_record_file *file)
{
    if (file->old_path)
        rename(file->old_path, file->path);
    else if (file->open && file->path)
        unlink(file->path);
    struct us_error ignored;
    us_record_file_close(file, &ignored);
}
