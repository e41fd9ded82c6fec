#include "object/find/live.h"

#include "base/text_lines.h"
#include "elf/elf.h"
#include "sys/clock.h"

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

/* The last number on a line of /proc/PID/status. */
static bool status_number(uint32_t pid, const char *label, uint32_t *number)
{
    char line[PATH_MAX];
    if (!proc_line(pid, "status", label, line))
        return false;
    *number = (uint32_t)strtoul(strrchr(line, '\t'), NULL, 10);
    return true;
}

bool us_live_process(uint32_t pid, struct us_live_process *process)
{
    enum { FIELDS_FROM_NAME_TO_START = 20 };
    char line[PATH_MAX];
    const char *field = proc_line(pid, "stat", ") ", line) ? strrchr(line, ')') : NULL;
    for (int i = 0; field && i < FIELDS_FROM_NAME_TO_START; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return false;
    uint64_t tick = 1000000000 / (uint64_t)sysconf(_SC_CLK_TCK);
    *process = (struct us_live_process){
        .born = us_wall_time(CLOCK_BOOTTIME, strtoull(field, NULL, 10) * tick), .inner_pid = pid};
    (void)status_number(pid, "NSpid:\t", &process->inner_pid);
    return status_number(pid, "Uid:\t", &process->owner); /* the one that its files get */
}

bool us_live_memory(uint32_t pid, uint64_t address, void *buffer, size_t size)
{
    char path[PATH_MAX];
    us_path(path, "/proc/%" PRIu32 "/mem", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool whole = pread(fd, buffer, size, (off_t)address) == (ssize_t)size;
    close(fd);
    return whole;
}

bool us_live_vdso(uint32_t pid, struct us_file *file)
{
    char text[PATH_MAX], *dash;
    if (!proc_line(pid, "maps", "  [vdso]", text))
        return false;
    uint64_t start = strtoull(text, &dash, 16), size = strtoull(dash + 1, NULL, 16) - start;
    uint8_t *image = size && size <= MAX_VDSO ? malloc((size_t)size) : NULL;
    *file = (struct us_file){.bytes = {image, (size_t)size}, .storage = US_FILE_ALLOCATED};
    if (image && us_live_memory(pid, start, image, (size_t)size))
        return true;
    us_file_close(file);
    return false;
}
