#include "object/cache/ledger.h"

#include "base/text_lines.h"
#include "sys/clock.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A list is named DEVICE-INODE-BIRTH after its recording. It holds that file's path, a NUL, and a
 * line for each id. Without a file it is named 0-0-EXPIRY, and the path is empty. */
#define LIST_NAME "%" PRIx64 "-%" PRIx64 "-%" PRIx64

#define MINUTE (UINT64_C(60) * 1000000000)
#define MONTH (MINUTE * 60 * 24 * 30)

int us_ledger_lock(const char *cache, bool alone)
{
    char path[PATH_MAX];
    if (!us_path(path, "%s/" US_LEDGER_FOLDER, cache) || !us_make_parents(path, 0755) ||
        (mkdir(path, S_IRWXU) != 0 && errno != EEXIST))
        return -1;
    int lock = us_folder_open(NULL, path);
    /* Our own sys/file.h hides the header that declares flock(). */
    while (lock >= 0 && syscall(SYS_flock, lock, alone ? LOCK_EX : LOCK_SH) != 0 && errno == EINTR)
        continue;
    return lock;
}

static void name_list(char list[64], const struct us_file_facts *file)
{
    snprintf(list, 64, LIST_NAME, file->device, file->inode, (uint64_t)file->born);
}

void us_ledger_name(struct us_ledger_name *name, int fd, uint64_t lifetime)
{
    char link[PATH_MAX];
    struct us_file_facts file;
    us_path(link, "/proc/self/fd/%d", fd);
    ssize_t length = us_file_examine(&file, fd) && file.links
                         ? readlink(link, name->recording, sizeof name->recording - 1)
                         : -1;
    if (length < 0) {
        /* Rounded up, so that many share a list. */
        lifetime = lifetime ? lifetime : MONTH;
        uint64_t step = lifetime / 8 + MINUTE, end = (uint64_t)us_clock(CLOCK_REALTIME) + lifetime;
        file = (struct us_file_facts){.born = (int64_t)(end - end % step + step)};
    }
    name->recording[length < 0 ? 0 : length] = '\0';
    name_list(name->list, &file);
}

bool us_ledger_add(int lock, const struct us_ledger_name *name, const struct us_build_id *id)
{
    int fd = openat(lock, name->list, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return false;
    char text[US_BUILD_ID_TEXT];
    bool added = (lseek(fd, 0, SEEK_END) > 0 || dprintf(fd, "%s%c", name->recording, 0) > 0) &&
                 dprintf(fd, "%s\n", us_build_id_text(id, text)) > 0;
    return close(fd) == 0 && added;
}

static bool is_recording_of(const char *list, int folder, const char *path, uint64_t inode)
{
    struct stat status;
    if (fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW) != 0 || status.st_ino != inode ||
        !S_ISREG(status.st_mode))
        return false;
    int fd = us_file_open_at(folder, path);
    if (fd < 0)
        return true;
    /* A device's number can change with a reboot. */
    struct us_file_facts file = {0};
    char name[64];
    (void)us_file_examine(&file, fd);
    close(fd);
    name_list(name, &file);
    return !strcmp(strchr(name, '-'), strchr(list, '-'));
}

static bool is_kept(const char *list, const char *recording)
{
    if (!recording[0])
        return (uint64_t)us_clock(CLOCK_REALTIME) < strtoull(strrchr(list, '-') + 1, NULL, 16);
    uint64_t inode = strtoull(strchr(list, '-') + 1, NULL, 16);
    if (is_recording_of(list, AT_FDCWD, recording, inode))
        return true;
    char folder[PATH_MAX];
    us_path(folder, "%.*s", (int)(us_base_name(recording) - recording), recording);
    DIR *listing = opendir(folder);
    if (!listing)
        return errno != ENOENT && errno != ENOTDIR;
    /* The inode in a listing spares a look at each file, but some file systems make it up. */
    bool kept = false;
    for (int thorough = 0; !kept && thorough < 2; thorough++, rewinddir(listing))
        for (const struct dirent *entry; !kept && (entry = readdir(listing));)
            kept = (thorough || entry->d_ino == inode) &&
                   is_recording_of(list, dirfd(listing), entry->d_name, inode);
    closedir(listing);
    return kept;
}

static bool read_list(int lock, const char *list,
                      bool (*take)(void *context, const char *id, size_t length), void *context)
{
    struct us_file file;
    int fd = us_file_open_at(lock, list);
    if (fd < 0)
        return false;
    bool read = us_file_map_open(&file, fd);
    close(fd);
    struct us_cursor cursor = us_cursor_over(file.bytes, false);
    if (read && !is_kept(list, us_read_string(&cursor))) {
        unlinkat(lock, list, 0);
        us_cursor_fail(&cursor);
    }
    for (struct us_text line; read && us_text_line(&cursor, &line);)
        read = take(context, line.at, (size_t)(line.end - line.at));
    us_file_close(&file);
    return read;
}

bool us_ledger_read(int lock, bool (*take)(void *context, const char *id, size_t length),
                    void *context)
{
    struct dirent **lists;
    int count = scandirat(lock, ".", &lists, NULL, NULL);
    bool read = count >= 0;
    for (int i = 0; i < count; i++) {
        const char *name = lists[i]->d_name;
        if (name[strspn(name, "0123456789abcdef")] == '-')
            read = read && read_list(lock, name, take, context);
        free(lists[i]);
    }
    if (count >= 0)
        free(lists);
    return read;
}
