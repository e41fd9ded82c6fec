#include "record/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

static int open_target(struct us_record_file *file, const char *path)
{
    if (!strcmp(path, "-")) {
        file->name = "standard output";
        return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    }
    struct stat status;
    bool exists = !stat(path, &status);
    if (exists && !S_ISREG(status.st_mode))
        return open(path, O_WRONLY | O_CLOEXEC);
    /* Write through a symbolic link rather than over it. */
    file->path = exists ? realpath(path, NULL) : strdup(path);
    if (!file->path || (exists && !set_aside(file, status.st_size > 0)))
        return -1;
    return open(file->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

bool us_record_file_create(struct us_record_file *file, const char *path, struct us_error *error)
{
    *file = (struct us_record_file){.name = path};
    file->descriptor = open_target(file, path);
    file->open = file->descriptor >= 0;
    if (file->open)
        return true;
    us_fail_errno(error, "cannot write %s", file->name);
    us_record_file_undo(file);
    return false;
}

bool us_record_file_confirm(struct us_record_file *file, struct us_error *error)
{
    if (!file->old_path)
        return true;
    char *name = strndup(file->old_path, strlen(file->path) + strlen(".old"));
    bool ok = (name && !rename(file->old_path, name)) ||
              us_fail_errno(error, "cannot keep the earlier recording as %s.old", file->path);
    free(name);
    return ok;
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
