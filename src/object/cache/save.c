#include "object/cache/save.h"

#include "elfio/inflate.h"
#include "sys/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { FOLDER_MODE = 0755, SPARED_BYTES = 256 << 20 };

struct entry {
    struct us_saving *saving;
    int lock;
    char link[PATH_MAX];
    bool lacks_room;
    struct us_error *error;
};

static bool fail_writing(const struct entry *entry, const char *path)
{
    return us_fail_errno(entry->error, "cannot write %s", path);
}

static bool make_folder(struct entry *entry, const char *recorded, const struct us_build_id *id)
{
    char path[PATH_MAX], relative[PATH_MAX], target[PATH_MAX], text[US_BUILD_ID_TEXT];
    if (!us_path(path, "%.*s", (int)us_undeleted_length(recorded), recorded) ||
        !us_path_normalize(relative, path) ||
        !us_path(target, "../../%s/%s", relative, us_build_id_text(id, text)) ||
        !us_path(path, "%s/%s/%s", entry->saving->cache, relative, text) ||
        !us_make_parents(path, FOLDER_MODE))
        return fail_writing(entry, path);
    bool is_ours = mkdir(path, FOLDER_MODE) == 0;
    if (!is_ours && errno != EEXIST)
        return fail_writing(entry, path);
    unlink(entry->link); /* dangling, or of the old layout */
    if (!us_make_parents(entry->link, FOLDER_MODE) ||
        (symlink(target, entry->link) != 0 && errno != EEXIST))
        return fail_writing(entry, entry->link);
    int mark = is_ours && us_path(target, "%s/" US_OWN_MARK, path)
                   ? open(target, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR)
                   : -1;
    if (mark >= 0)
        close(mark);
    return true;
}

/* The ledger hears of the id first, so no other recorder prunes it. With a null `recorded`, no
 * folder is made. End the entry in any case. */
static bool begin_entry(struct entry *entry, const char *recorded, const struct us_build_id *id)
{
    const char *cache = entry->saving->cache;
    char path[PATH_MAX];
    entry->lock = us_ledger_lock(cache, false);
    if (entry->lock < 0 || !us_ledger_add(entry->lock, &entry->saving->ledger, id) ||
        !us_build_id_path(path, id, "") || !us_path(entry->link, "%s/%s", cache, path))
        return fail_writing(entry, cache);
    if (us_path(path, "%s/" US_OWN_MARK, entry->link))
        utimensat(AT_FDCWD, path, NULL, 0);
    return us_is_folder(entry->link) || (recorded && make_folder(entry, recorded, id));
}

static bool end_entry(const struct entry *entry, bool result)
{
    if (entry->lock >= 0)
        close(entry->lock);
    return result;
}

/* A descriptor of the file that `elf` was read from, if it is all of that and is unchanged; or -1.
 */
static int open_origin(const struct us_elf *elf, struct us_file_facts *now)
{
    const struct us_file_facts *then = &us_elf_file(elf)->facts;
    int fd = then->size == elf->bytes.size ? us_file_open(NULL, elf->name) : -1;
    if (fd < 0 || (us_file_examine(now, fd) && now->device == then->device &&
                   now->inode == then->inode && now->modified == then->modified))
        return fd;
    close(fd);
    return -1;
}

/* A hard link shares what is later written into the file, and keeps a program's privileges alive
 * after an upgrade. Without a build id, such a write would not even show. */
static bool may_link(const struct us_elf *elf, const struct us_file_facts *file)
{
    /* A package's files keep the time of their build; one that was copied there may be again. */
    bool is_installed = us_is_packaged(elf->name) && file->modified < file->born;
    return elf->build_id.size && (is_installed || !(file->mode & (S_IWUSR | S_IWGRP | S_IWOTH))) &&
           !(file->mode & (S_ISUID | S_ISGID)) && (!file->owner || file->owner == geteuid());
}

static bool link_to(const char *temporary, int origin)
{
    char path[PATH_MAX];
    us_path(path, "/proc/self/fd/%d", origin);
    return getxattr(path, "security.capability", NULL, 0) < 0 &&
           linkat(AT_FDCWD, path, AT_FDCWD, temporary, AT_SYMLINK_FOLLOW) == 0;
}

/* The workload may need the same disk. */
static bool has_room(const char *cache, uint64_t size)
{
    struct statvfs disk;
    if (statvfs(cache, &disk) != 0 || !disk.f_blocks)
        return true;
    uint64_t quarter = (uint64_t)disk.f_blocks * disk.f_frsize / 4;
    return (uint64_t)disk.f_bavail * disk.f_frsize >=
           size + (quarter < SPARED_BYTES ? quarter : SPARED_BYTES);
}

/* Only its owner can read a copy: the original may have been secret, as kallsyms is. `elf` is null
 * for text. */
static bool make_file(struct entry *entry, const char *path, struct us_bytes bytes,
                      const struct us_elf *elf)
{
    struct us_file_facts facts;
    int origin = elf ? open_origin(elf, &facts) : -1;
    bool made = origin >= 0 && may_link(elf, &facts) && link_to(path, origin);
    entry->lacks_room = !made && !has_room(entry->saving->cache, bytes.size);
    int fd = made || entry->lacks_room
                 ? -1
                 : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd >= 0) {
        bool cloned = origin >= 0 && ioctl(fd, FICLONE, origin) == 0;
        made = cloned || us_write_all(fd, bytes);
        /* Source files are compared with the time of the build. */
        int64_t built = elf ? us_elf_file(elf)->facts.modified : 0, second = 1000000000;
        if (built)
            futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT},
                                             {(time_t)(built / second), (long)(built % second)}});
        made &= close(fd) == 0;
        entry->saving->copies += made && elf && !cloned;
        entry->saving->copied_bytes += made && elf && !cloned ? bytes.size : 0;
    }
    if (origin >= 0)
        close(origin);
    return made;
}

/* It appears whole or not at all. */
static bool put_file(struct entry *entry, const char *leaf, struct us_bytes bytes,
                     const struct us_elf *elf)
{
    char path[PATH_MAX], temporary[PATH_MAX];
    if (!us_path(path, "%s/%s", entry->link, leaf) ||
        !us_path(temporary, "%s.%" PRIx64, path, (uint64_t)us_clock(CLOCK_REALTIME)))
        return fail_writing(entry, entry->link);
    entry->saving->has_written = true;
    if (make_file(entry, temporary, bytes, elf) && rename(temporary, path) == 0)
        return true;
    if (entry->lacks_room)
        us_fail(entry->error, US_ERROR_LIMIT, "%s is not saved, as the disk of %s is nearly full",
                elf ? elf->name : leaf, entry->saving->cache);
    else if (elf && errno == EFAULT)
        us_fail(entry->error, US_ERROR_SYSTEM, "%s was overwritten before it was saved", elf->name);
    else
        fail_writing(entry, path);
    unlink(temporary);
    return false;
}

/* One build id serves a binary as it was linked, and as it was after any kind of stripping. */
static unsigned richness(const struct us_elf *elf)
{
    return 1 + (us_debug_section(elf, "frame") ? 1U : 0U) +
           (us_elf_section_of_type(elf, SHT_SYMTAB) ? 2U : 0U) +
           (us_debug_section(elf, "info") ? 4U : 0U);
}

/* Zero unless it is there, whole, and of the same build as `like`. */
static unsigned saved_richness(const struct entry *entry, const char *leaf,
                               const struct us_elf *like)
{
    char path[PATH_MAX];
    struct us_file file;
    struct us_diagnostics ignored = {0};
    struct us_elf *saved =
        us_path(path, "%s/%s", entry->link, leaf) && us_file_map(&file, NULL, path)
            ? us_elf_open(&file, path, &ignored)
            : NULL;
    bool is_right = saved && (!saved->cut_short || !us_elf_has_code(saved)) &&
                    !memcmp(saved->build_id.bytes, like->build_id.bytes, US_BUILD_ID_MAX) &&
                    (like->build_id.size || saved->bytes.size == like->bytes.size);
    unsigned result = is_right ? richness(saved) : 0;
    us_elf_close(saved);
    return result;
}

/* A poorer binary stays, since it may be perf's; a richer one goes beside it as its debug file. */
static bool put_binary(struct entry *entry, const char *leaf, const struct us_elf *binary,
                       const struct us_elf *debug)
{
    unsigned saved = saved_richness(entry, leaf, binary);
    if (!saved && !put_file(entry, leaf, binary->bytes, binary))
        return false;
    const struct us_elf *best = debug && richness(debug) > richness(binary) ? debug : binary;
    return richness(best) <= (saved ? saved : richness(binary)) ||
           richness(best) <= saved_richness(entry, "debug", best) ||
           put_file(entry, "debug", best->bytes, best);
}

bool us_save_binary(struct us_saving *saving, const struct us_object_key *key,
                    struct us_build_id id, const struct us_elf *binary, const struct us_elf *debug,
                    struct us_error *error)
{
    if (id.size < 2)
        return true;
    struct entry entry = {saving, .error = error};
    return end_entry(&entry, begin_entry(&entry, key->path, &id) &&
                                 put_binary(&entry, key->kind == US_OBJECT_VDSO ? "vdso" : "elf",
                                            binary, debug));
}

bool us_save_text(struct us_saving *saving, const char *path, struct us_build_id id,
                  const char *leaf, struct us_bytes text, struct us_error *error)
{
    if (id.size < 2)
        return true;
    struct entry entry = {saving, .error = error};
    return end_entry(&entry, begin_entry(&entry, path, &id) && put_file(&entry, leaf, text, NULL));
}

bool us_save_again(struct us_saving *saving, struct us_build_id id, const char *leaf)
{
    char path[PATH_MAX];
    struct entry entry = {saving, .error = &(struct us_error){0}};
    return end_entry(&entry, begin_entry(&entry, NULL, &id) &&
                                 us_path(path, "%s/%s", entry.link, leaf) && us_is_readable(path));
}
