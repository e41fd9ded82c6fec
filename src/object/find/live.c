#include "object/find/live.h"

#include "base/text_lines.h"

#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_NOTES = 1 << 16, MAX_PROC_FILE = 64 << 20, MAX_VDSO = 1 << 20 };

struct us_bytes us_own_vdso(void)
{
    const ElfW(Ehdr) *header = (const ElfW(Ehdr) *)getauxval(AT_SYSINFO_EHDR);
    if (!header)
        return (struct us_bytes){0};
    /* The whole file is mapped, and it ends with its section headers. */
    return (struct us_bytes){(const uint8_t *)header,
                             header->e_shoff + (size_t)header->e_shnum * header->e_shentsize};
}

struct us_build_id us_running_build_id(const char *module)
{
    char path[PATH_MAX];
    struct us_file notes;
    if (!(module ? us_path(path, "/sys/module/%s/notes/.note.gnu.build-id", module)
                 : us_path(path, "/sys/kernel/notes")) ||
        !us_file_read(&notes, path, MAX_NOTES))
        return (struct us_build_id){0};
    struct us_build_id id = us_notes_build_id(notes.bytes, US_HOST_BIG_ENDIAN);
    us_file_close(&notes);
    return id;
}

bool us_live_root(char path[PATH_MAX], uint32_t pid)
{
    struct stat theirs, ours;
    /* Two mount namespaces can share a root folder and still differ below it. */
    return us_path(path, "/proc/%" PRIu32 "/ns/mnt", pid) && stat(path, &theirs) == 0 &&
           stat("/proc/self/ns/mnt", &ours) == 0 && us_path(path, "/proc/%" PRIu32 "/root", pid) &&
           (theirs.st_ino != ours.st_ino ||
            (stat(path, &theirs) == 0 && stat("/", &ours) == 0 &&
             (theirs.st_ino != ours.st_ino || theirs.st_dev != ours.st_dev)));
}

/* The first line of /proc/PID/`leaf` that holds `word`. */
static bool proc_line(uint32_t pid, const char *leaf, const char *word, char text[PATH_MAX])
{
    struct us_file file;
    if (!us_path(text, "/proc/%" PRIu32 "/%s", pid, leaf) ||
        !us_file_read(&file, text, MAX_PROC_FILE))
        return false;
    bool found = false;
    struct us_cursor cursor = us_cursor_over(file.bytes, false);
    for (struct us_text line; !found && us_text_line(&cursor, &line);)
        found = memmem(line.at, (size_t)(line.end - line.at), word, strlen(word)) &&
                us_path(text, "%.*s", (int)(line.end - line.at), line.at);
    us_file_close(&file);
    return found;
}

uint32_t us_live_inner_pid(uint32_t pid)
{
    char line[PATH_MAX];
    const char *last = proc_line(pid, "status", "NSpid:\t", line) ? strrchr(line, '\t') : NULL;
    return last ? (uint32_t)strtoul(last, NULL, 10) : pid;
}

static bool read_vdso_of(uint32_t pid, struct us_file *file)
{
    char text[PATH_MAX], *dash;
    if (!proc_line(pid, "maps", "  [vdso]", text))
        return false;
    uint64_t start = strtoull(text, &dash, 16), size = strtoull(dash + 1, NULL, 16) - start;
    if (!size || size > MAX_VDSO || !us_path(text, "/proc/%" PRIu32 "/mem", pid))
        return false;
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    uint8_t *image = malloc((size_t)size);
    bool whole = image && pread(fd, image, (size_t)size, (off_t)start) == (ssize_t)size;
    close(fd);
    *file = (struct us_file){.bytes = {image, (size_t)size}, .storage = US_FILE_ALLOCATED};
    if (!whole)
        us_file_close(file);
    return whole;
}

static struct us_elf *keep_if_fits(struct us_finder *finder, const struct us_object_key *key,
                                   struct us_file *file, const char *name)
{
    struct us_elf *elf = us_elf_open(file, name, &finder->diagnostics);
    if (elf && us_binary_fits(elf, key))
        return elf;
    us_elf_close(elf);
    return NULL;
}

struct us_elf *us_capture_vdso(struct us_finder *finder, const struct us_object_key *key)
{
    struct us_file file = {.bytes = us_own_vdso()};
    struct us_elf *elf = keep_if_fits(finder, key, &file, key->path);
    return elf || !read_vdso_of(key->pid, &file) ? elf
                                                 : keep_if_fits(finder, key, &file, key->path);
}

/* Without a build id the inode must vouch for the file. Some file systems show the kernel another
 * inode than they show us, so a file at the very path that is older than we are passes too. */
static struct us_elf *capture_at(struct us_finder *finder, const struct us_object_key *key,
                                 const char *root, const char *path, bool is_its_path)
{
    struct us_file file;
    if (!us_file_map(&file, root, path))
        return NULL;
    if (key->build_id.size || (key->inode && file.inode == key->inode) ||
        (is_its_path && (!key->inode || file.changed < finder->created)))
        return keep_if_fits(finder, key, &file, path);
    us_file_close(&file);
    return NULL;
}

struct us_elf *us_capture_file(struct us_finder *finder, const struct us_object_key *key)
{
    char path[PATH_MAX];
    struct us_elf *elf = NULL;
    if (key->path[0] == '/' && us_path(path, "/proc/%" PRIu32 "/root", key->pid))
        elf = capture_at(finder, key, path, key->path, true);
    /* These two still lead to a deleted file; the first needs privileges. */
    if (!elf && key->end &&
        us_path(path, "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, key->pid, key->start,
                key->end))
        elf = capture_at(finder, key, NULL, path, false);
    if (!elf && us_path(path, "/proc/%" PRIu32 "/exe", key->pid))
        elf = capture_at(finder, key, NULL, path, false);
    return elf || key->path[0] != '/' ? elf : capture_at(finder, key, NULL, key->path, false);
}
