/* Writes perf's build-id cache: CACHE/PATH/ID/LEAF, with a link to that folder under .build-id.
 * Files are copied or cloned. A hard link would change when the binary is overwritten in place. */
#include "object/find/build_id_cache.h"

#include "base/text_lines.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FOLDER_MODE = 0755, MAX_KALLSYMS = 256 << 20 };

/* Shares blocks where the file system can, if `origin` still is the file that we mapped. */
static bool clone_into(int fd, const struct us_file *file, const char *origin)
{
    struct stat status;
    if (!origin || stat(origin, &status) != 0 || !S_ISREG(status.st_mode))
        return false;
    int source = open(origin, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (source < 0)
        return false;
    bool cloned = fstat(source, &status) == 0 && status.st_dev == file->device &&
                  status.st_ino == file->inode && ioctl(fd, FICLONE, source) == 0;
    close(source);
    return cloned;
}

/* The copy appears whole or not at all, and only its owner can read it: the original may have
 * been secret, as kallsyms is. */
static bool write_copy(const char *path, const struct us_file *file, const char *origin,
                       struct us_error *error)
{
    char temporary[PATH_MAX];
    int fd = us_make_parents(path, FOLDER_MODE) && us_path(temporary, "%s.XXXXXX", path)
                 ? mkostemp(temporary, O_CLOEXEC)
                 : -1;
    if (fd < 0)
        return us_fail_errno(error, "cannot write %s", path);
    bool written = clone_into(fd, file, origin) || us_write_all(fd, file->bytes);
    if (close(fd) == 0 && written && rename(temporary, path) == 0)
        return true;
    us_fail_errno(error, "cannot write %s", path);
    unlink(temporary);
    return false;
}

struct entry {
    const char *cache;
    struct us_build_id id;
    char folder[PATH_MAX]; /* below the cache */
    char link[PATH_MAX];
};

static bool name_entry(struct entry *entry, const char *recorded)
{
    char path[PATH_MAX], relative[PATH_MAX], text[US_BUILD_ID_TEXT];
    return us_path(path, "%.*s", (int)us_undeleted_length(recorded), recorded) &&
           us_path_normalize(relative, path) &&
           us_path(entry->folder, "%s/%s", relative, us_build_id_text(&entry->id, text)) &&
           us_build_id_path(path, &entry->id, "") &&
           us_path(entry->link, "%s/%s", entry->cache, path);
}

/* `replace` is for a file that differs between boots. */
static bool save(const struct entry *entry, const char *leaf, const struct us_file *file,
                 const char *origin, bool replace, struct us_error *error)
{
    char path[PATH_MAX], target[PATH_MAX];
    if (us_is_folder(entry->link) && us_path(path, "%s/%s", entry->link, leaf))
        return (!replace && access(path, F_OK) == 0) || write_copy(path, file, origin, error);
    if (!us_path(path, "%s/%s/%s", entry->cache, entry->folder, leaf) ||
        !us_path(target, "../../%s", entry->folder))
        return us_fail_errno(error, "cannot save %s", entry->folder);
    if (!write_copy(path, file, origin, error))
        return false;
    unlink(entry->link); /* dangling, or of the old layout */
    return (us_make_parents(entry->link, FOLDER_MODE) &&
            (symlink(target, entry->link) == 0 || errno == EEXIST)) ||
           us_fail_errno(error, "cannot write %s", entry->link);
}

static bool has_addresses(struct us_bytes kallsyms)
{
    struct us_cursor cursor = us_cursor_over(kallsyms, false);
    uint64_t address = 0;
    for (struct us_text line; !address && us_text_line(&cursor, &line);)
        us_text_hex(&line, &address);
    return address;
}

bool us_cache_save_kallsyms(struct us_finder *finder, struct us_build_id id, struct us_error *error)
{
    struct entry entry = {finder->options.buildid_dir, .id = id};
    struct us_file file;
    if (!name_entry(&entry, "[kernel.kallsyms]") ||
        !us_file_read(&file, "/proc/kallsyms", MAX_KALLSYMS))
        return true;
    bool saved = !has_addresses(file.bytes) || save(&entry, "kallsyms", &file, NULL, true, error);
    us_file_close(&file);
    return saved;
}

bool us_cache_save_jit(struct us_finder *finder, const char *recorded, struct us_bytes bytes,
                       struct us_error *error)
{
    char relative[PATH_MAX], path[PATH_MAX];
    return !us_path_normalize(relative, recorded) ||
           !us_path(path, "%s/" US_JIT_CACHE "/%s", finder->options.buildid_dir, relative) ||
           write_copy(path, &(struct us_file){.bytes = bytes}, NULL, error);
}

bool us_cache_save_binary(struct us_finder *finder, const struct us_object_key *key,
                          const struct us_elf *binary, const struct us_elf *debug,
                          struct us_error *error)
{
    struct entry entry = {finder->options.buildid_dir, .id = binary->build_id};
    const char *leaf = key->kind == US_OBJECT_VDSO ? "vdso" : "elf";
    return !name_entry(&entry, key->path) ||
           (save(&entry, leaf, us_elf_file(binary), key->path, false, error) &&
            (!debug || save(&entry, "debug", us_elf_file(debug), NULL, false, error)));
}
