#include "session/inputs.h"

#include "perfdata/read/reader.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { TIMESTAMP_DIGITS = 14 }; /* at least: from the year to the second */

static const char *join(struct us_inputs *inputs, const char *start, size_t length,
                        const char *middle, const char *end)
{
    size_t size = length + strlen(middle) + strlen(end) + 1;
    char *text = us_arena_alloc(&inputs->texts, size);
    if (text)
        snprintf(text, size, "%.*s%s%s", (int)length, start, middle, end);
    return text;
}

/* The length of FILE in FILE.TIMESTAMP, or of the whole name if it has no timestamp. */
static size_t stem_length(const char *name)
{
    const char *dot = strrchr(name, '.');
    size_t digits = dot ? strspn(dot + 1, "0123456789") : 0;
    return digits >= TIMESTAMP_DIGITS && !dot[1 + digits] ? (size_t)(dot - name) : strlen(name);
}

static bool share_stem(const char *left, const char *right)
{
    return stem_length(left) == stem_length(right) && memcmp(left, right, stem_length(left)) == 0;
}

/* FILE itself is the piece that is still being written, and so the last. */
static int by_name(const struct dirent **left, const struct dirent **right)
{
    const char *first = (*left)->d_name, *second = (*right)->d_name;
    int bare = !first[stem_length(first)] - !second[stem_length(second)];
    return bare && share_stem(first, second) ? bare : strverscmp(first, second);
}

static bool ends_with(const char *name, const char *ending)
{
    size_t length = strlen(name), size = strlen(ending);
    return length >= size && strcmp(name + length - size, ending) == 0;
}

static bool has_magic(const char *path)
{
    char magic[8] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    bool whole = fd >= 0 && read(fd, magic, sizeof magic) == sizeof magic;
    if (fd >= 0)
        close(fd);
    return whole && (!memcmp(magic, "PERFILE2", 8) || !memcmp(magic, "2ELIFREP", 8));
}

/* A file that is named like a recording counts even if it is damaged, so that it is not missed in
 * silence. FILE.old is what a recorder put aside. */
static bool is_recording(const char *path, const char *name)
{
    static const char *const endings[] = {".data", ".data.gz", ".data.zst", ".data.xz", ".tar.zst"};
    struct stat status;
    if (name[0] == '.' || ends_with(name, ".old") || stat(path, &status) != 0)
        return false;
    for (size_t i = 0; i < US_COUNT_OF(endings); i++)
        if (ends_with(name, endings[i]))
            return true;
    const char *rotated = strstr(name, ".data.");
    return S_ISREG(status.st_mode) &&
           ((rotated && rotated + strlen(".data") == name + stem_length(name)) || has_magic(path));
}

static bool holds_recordings(const char *path)
{
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct stat status;
    bool holds = fd >= 0 && (fstatat(fd, "data", &status, 0) != 0 || S_ISDIR(status.st_mode));
    if (fd >= 0)
        close(fd);
    return holds;
}

static bool add_folder(struct us_inputs *inputs, const char *folder, struct us_error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, NULL, by_name);
    if (count < 0)
        return us_fail_errno(error, "cannot list %s", folder);
    size_t before = inputs->paths.count;
    bool added = true;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        const char *path =
            join(inputs, folder, strlen(folder), ends_with(folder, "/") ? "" : "/", name);
        added = added && path && (!is_recording(path, name) || us_vec_push(&inputs->paths, path));
        free(entries[i]);
    }
    free(entries);
    if (!added)
        return us_fail_memory(error);
    return inputs->paths.count > before ||
           us_fail(error, US_ERROR_FORMAT,
                   "%s is not a perf.data recording: it is a directory, with no recordings in it",
                   folder);
}

static bool same_text(const char *left, const char *right)
{
    return !left || !right || strcmp(left, right) == 0;
}

/* The kernel gives each counter an id of its own, until it is started again. */
static bool have_one_recorder(const struct us_recording *left, const struct us_recording *right)
{
    bool same =
        !left->pipe_format && !right->pipe_format && left->big_endian == right->big_endian &&
        left->events.count == right->events.count && left->events.count &&
        same_text(left->hostname, right->hostname) && same_text(left->kernel, right->kernel);
    for (size_t i = 0; same && i < left->events.count; i++) {
        const struct us_event *ours = left->events.items[i], *theirs = right->events.items[i];
        same = ours->raw_attr.size == theirs->raw_attr.size &&
               !memcmp(ours->raw_attr.data, theirs->raw_attr.data, ours->raw_attr.size) &&
               ours->ids.count && theirs->ids.count && ours->ids.items[0] == theirs->ids.items[0];
    }
    return same;
}

static struct us_source *peek(const char *path)
{
    struct us_error told_later;
    return us_reader_open(&(struct us_reader_options){.path = path, .map_file = true}, &told_later);
}

/* How many of the paths after the first go on with its recording. */
static size_t count_later_pieces(const char *const *paths, size_t count)
{
    bool may_go_on = count > 1 && paths[0][stem_length(paths[0])] && share_stem(paths[0], paths[1]);
    struct us_source *first = may_go_on ? peek(paths[0]) : NULL;
    size_t later = 0;
    while (first && later + 1 < count && share_stem(paths[0], paths[later + 1]) &&
           strcmp(paths[later], paths[later + 1]) != 0) {
        struct us_source *next = peek(paths[later + 1]);
        bool goes_on = next && have_one_recorder(first->recording, next->recording);
        if (next)
            next->close(next);
        if (!goes_on)
            break;
        later++;
    }
    if (first)
        first->close(first);
    return later;
}

bool us_inputs_find(struct us_inputs *inputs, const char *const *paths, size_t count,
                    struct us_error *error)
{
    for (size_t i = 0; i < count; i++) {
        bool is_folder = strcmp(paths[i], "-") != 0 && holds_recordings(paths[i]);
        if (is_folder ? !add_folder(inputs, paths[i], error)
                      : !us_vec_push(&inputs->paths, paths[i]) && !us_fail_memory(error))
            return false;
    }
    for (size_t i = 0; i < inputs->paths.count; i++) {
        const char *const *first = &inputs->paths.items[i];
        struct us_reader_options recording = {
            .path = *first,
            .later_pieces = first + 1,
            .later_piece_count = count_later_pieces(first, inputs->paths.count - i)};
        i += recording.later_piece_count;
        if (inputs->recordings.count == US_MAX_RECORDINGS)
            return us_fail(error, US_ERROR_LIMIT,
                           "%s is past the limit of %d recordings that can be read as one", *first,
                           US_MAX_RECORDINGS);
        if ((recording.later_piece_count &&
             !(recording.name = join(inputs, *first, stem_length(*first), ".", "*"))) ||
            !us_vec_push(&inputs->recordings, recording))
            return us_fail_memory(error);
    }
    return true;
}

void us_inputs_free(struct us_inputs *inputs)
{
    us_vec_free(&inputs->paths);
    us_vec_free(&inputs->recordings);
    us_arena_free(&inputs->texts);
}
