#include "object/find/capture.h"

#include "object/find/live.h"
#include "sys/clock.h"

#include <inttypes.h>
#include <unistd.h>

/* A mapping of a file changes when the file is overwritten, and fills the disk when it is deleted.
 * So files are read into memory within these budgets, of which recent ones get more. */
enum { LARGEST_COPY = 32 << 20, RECENT_BUDGET = 64 << 20, SETTLED_BUDGET = 16 << 20 };
#define SETTLED_NANOSECONDS (INT64_C(3600) * 1000000000)

/* The ways to a mapped file. The middle three lead to a deleted one; MAP_FILES needs privileges. */
enum way { IN_ITS_ROOT, PINNED, MAP_FILES, PROGRAM, IN_OUR_ROOT, WAYS };

static int open_by(enum way way, const struct us_object_key *key)
{
    char path[PATH_MAX];
    if (way == PINNED)
        return key->mapping.pin && us_path(path, "/proc/self/fd/%d", key->mapping.pin)
                   ? us_file_open(NULL, path)
                   : -1;
    if (way == MAP_FILES)
        us_path(path, "/proc/%" PRIu32 "/map_files/%" PRIx64 "-%" PRIx64, key->pid,
                key->mapping.start, key->mapping.end);
    else
        us_path(path, "/proc/%" PRIu32 "/%s", key->pid, way == PROGRAM ? "exe" : "root");
    if (way == MAP_FILES || way == PROGRAM)
        return us_file_open(NULL, path);
    return key->path[0] == '/' ? us_file_open(way == IN_ITS_ROOT ? path : NULL, key->path) : -1;
}

/* Without a build id, the inode and the times must vouch for the file. */
static bool is_the_mapped_file(const struct us_file_facts *file, enum way way,
                               const struct us_object_key *key)
{
    bool untouched = !key->mapping.time || file->changed <= key->mapping.time;
    /* Some file systems show the kernel another inode than they show us. */
    if (file->inode != key->mapping.inode)
        return way == IN_ITS_ROOT && untouched;
    if (file->generation && key->mapping.generation && file->generation != key->mapping.generation)
        return false;
    /* Deleting or linking it is a change too, but then the process or the pin still leads to it. */
    return untouched || way == PROGRAM ||
           ((way == MAP_FILES || way == PINNED) && file->modified <= key->mapping.time);
}

/* A descriptor, or -1. */
static int open_mapped(enum way way, const struct us_object_key *key, struct us_file_facts *facts)
{
    int fd = open_by(way, key);
    if (fd < 0 ||
        (us_file_examine(facts, fd) && (key->build_id.size || is_the_mapped_file(facts, way, key))))
        return fd;
    close(fd);
    return -1;
}

uint64_t us_live_file_version(const struct us_object_key *key)
{
    for (enum way way = 0; way < WAYS; way++) {
        struct us_file_facts facts;
        int fd = open_mapped(way, key, &facts);
        if (fd >= 0) {
            close(fd);
            return us_hash_pair(us_hash_pair(facts.device, facts.inode),
                                us_hash_pair(facts.generation, (uint64_t)facts.changed));
        }
    }
    return us_hash_pair(key->pid, (uint64_t)key->mapping.time);
}

static struct us_elf *keep_if_fits(struct us_finder *finder, const struct us_object_key *key,
                                   struct us_file *file)
{
    struct us_elf *elf =
        us_elf_open_member(file, key->member_offset, key->path, &finder->diagnostics);
    if (elf && us_binary_fits(elf, key))
        return elf;
    us_elf_close(elf);
    return NULL;
}

static struct us_capture capture_open(struct us_finder *finder, const struct us_object_key *key,
                                      int fd, const struct us_file_facts *facts)
{
    struct us_capture capture = {.is_settled = us_is_packaged(key->path) ||
                                               us_clock(CLOCK_REALTIME) - facts->changed >
                                                   SETTLED_NANOSECONDS};
    char magic[SELFMAG];
    if (pread(fd, magic, SELFMAG, (off_t)key->member_offset) != SELFMAG ||
        memcmp(magic, ELFMAG, SELFMAG) != 0) {
        if (!key->build_id.size)
            (void)us_file_map_open(&capture.other, fd);
        return capture;
    }
    bool copies =
        !us_is_packaged(key->path) && facts->size <= LARGEST_COPY &&
        finder->copied_bytes + facts->size <= (capture.is_settled ? SETTLED_BUDGET : RECENT_BUDGET);
    struct us_file file;
    if (copies ? us_file_copy_open(&file, fd) : us_file_map_open(&file, fd))
        capture.elf = keep_if_fits(finder, key, &file);
    capture.copied_bytes = capture.elf && copies ? facts->size : 0;
    finder->copied_bytes += capture.copied_bytes;
    return capture;
}

struct us_capture us_capture(struct us_finder *finder, const struct us_object_key *key)
{
    struct us_capture capture = {.is_settled = true};
    if (key->kind == US_OBJECT_VDSO) {
        struct us_file file = {.bytes = us_own_vdso()};
        capture.elf = keep_if_fits(finder, key, &file);
        if (!capture.elf && us_live_vdso(key->pid, &file))
            capture.elf = keep_if_fits(finder, key, &file);
        return capture;
    }
    for (enum way way = 0; way < WAYS && !capture.elf && !capture.other.bytes.size; way++) {
        struct us_file_facts facts;
        int fd = open_mapped(way, key, &facts);
        if (fd >= 0) {
            capture = capture_open(finder, key, fd, &facts);
            close(fd);
        }
    }
    return capture;
}
