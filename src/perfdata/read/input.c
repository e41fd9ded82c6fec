#include "perfdata/read/input.h"

#include "source/bounds.h"
#include "source/format.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Takes over the descriptor, even when it fails. */
static bool add_file(struct us_input *input, struct us_seekable file, struct us_error *error)
{
    if (us_vec_push(&input->files, file))
        return true;
    close(file.fd);
    return us_fail_memory(error);
}

/* A directory may have come from a stranger, so nothing in it may block us. */
static bool add_member(struct us_input *input, const char *folder, const char *member, bool map,
                       struct us_error *error)
{
    size_t size = strlen(folder) + strlen(member) + 2;
    char *path = us_arena_alloc(&input->names, size);
    if (!path)
        return us_fail_memory(error);
    snprintf(path, size, "%s/%s", folder, member);
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return us_fail(error, US_ERROR_FORMAT, "%s is not a regular file", path);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 && errno == ENOENT && !input->files.count)
        return us_fail(error, US_ERROR_FORMAT,
                       "%s is not a perf.data recording: it is a directory, without the file "
                       "`data` that `perf record --threads` writes",
                       folder);
    if (fd < 0)
        return us_fail_errno(error, "cannot open %s", path);
    uint64_t length = fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
    return add_file(input, (struct us_seekable){fd, length, map, path}, error);
}

static int is_part(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return strncmp(name, "data.", 5) == 0 && name[5] && !name[5 + strspn(name + 5, "0123456789")];
}

static bool add_parts(struct us_input *input, const char *folder, struct us_error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_part, versionsort);
    if (count < 0)
        return us_fail_errno(error, "cannot list %s", folder);
    bool ok = count <= US_MAX_PARTS ||
              us_fail(error, US_ERROR_LIMIT, "%s has more data files than the limit of %d", folder,
                      US_MAX_PARTS);
    for (int i = 0; i < count; i++) {
        ok = ok && add_member(input, folder, entries[i]->d_name, input->files.items[0].map, error);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

bool us_input_add_siblings(struct us_input *input, const char *path, struct us_error *error)
{
    const char *slash = strrchr(path, '/');
    if (input->files.count > 1 || strcmp(slash ? slash + 1 : path, "data") != 0)
        return true;
    const char *folder = slash ? us_arena_string(&input->names, path, (size_t)(slash - path)) : ".";
    return folder ? add_parts(input, *folder ? folder : "/", error) : us_fail_memory(error);
}

static bool read_start(const struct us_seekable *file, uint8_t buffer[US_MAGIC_PEEK],
                       struct us_bytes *start, struct us_error *error)
{
    *start =
        (struct us_bytes){buffer, file->size < US_MAGIC_PEEK ? (size_t)file->size : US_MAGIC_PEEK};
    return us_seekable_read(file, 0, buffer, start->size, error);
}

static bool open_directory(struct us_input *input, const char *path, bool map,
                           struct us_error *error)
{
    uint8_t buffer[US_MAGIC_PEEK];
    struct us_bytes start;
    return add_member(input, path, "data", map, error) &&
           read_start(&input->files.items[0], buffer, &start, error) &&
           us_read_magic(start, input->files.items[0].name, &input->magic, error) &&
           add_parts(input, path, error);
}

/* The architecture and the build ids come last in a file, and are needed first. */
static bool copy_to_temporary(struct us_input *input, const char *name, struct us_error *error)
{
    struct us_window *window = &input->stream;
    struct us_seekable copy;
    if (!us_seekable_create_temporary(&copy, name, error))
        return false;
    copy.map = true; /* nobody else can shrink it */
    if (!add_file(input, copy, error))
        return false;
    while (window->ahead.size) {
        if (!us_seekable_append(&input->files.items[0], window->ahead, error))
            return false;
        us_window_consume(window, window->ahead.size);
        if (!us_window_fill(window, 1, error))
            return false;
    }
    input->compression_cut = us_sequential_was_cut(window->stream);
    us_sequential_close(window->stream);
    us_window_clear(window);
    window->stream = NULL;
    return true;
}

static bool open_stream(struct us_input *input, const char *name, struct us_error *error)
{
    struct us_window *window = &input->stream;
    if (isatty(input->stream_fd))
        return us_fail(error, US_ERROR_USAGE, "%s is a terminal, not a recording", name);
    window->stream = us_sequential_open(input->stream_fd, name, error);
    if (!window->stream || !us_window_fill(window, US_PIPE_HEADER_SIZE, error))
        return false;
    if (!window->ahead.size && us_sequential_was_cut(window->stream))
        return us_fail(error, US_ERROR_FORMAT,
                       "%s is compressed, and cut short before its first byte of data", name);
    return us_read_magic(window->ahead, name, &input->magic, error) &&
           (input->magic.header_size == US_PIPE_HEADER_SIZE ||
            copy_to_temporary(input, name, error));
}

bool us_input_open(struct us_input *input, const struct us_reader_options *options,
                   const char *name, struct us_error *error)
{
    int fd = strcmp(options->path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                             : open(options->path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    *input = (struct us_input){.stream_fd = fd};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return us_fail_errno(error, "cannot open %s", name);
    if (S_ISDIR(status.st_mode))
        return open_directory(input, options->path, options->map_file, error);
    if (!S_ISREG(status.st_mode) || !status.st_size || lseek(fd, 0, SEEK_CUR) != 0)
        return open_stream(input, name, error);

    struct us_seekable file = {fd, (uint64_t)status.st_size, options->map_file, name};
    uint8_t buffer[US_MAGIC_PEEK];
    struct us_bytes start;
    if (!read_start(&file, buffer, &start, error))
        return false;
    if (us_is_compressed(start))
        return open_stream(input, name, error);
    input->stream_fd = -1;
    return add_file(input, file, error) && us_read_magic(start, name, &input->magic, error);
}

void us_input_close(struct us_input *input)
{
    for (size_t i = 0; i < input->files.count; i++)
        close(input->files.items[i].fd);
    us_vec_free(&input->files);
    us_window_clear(&input->stream);
    us_sequential_close(input->stream.stream);
    if (input->stream_fd >= 0)
        close(input->stream_fd);
    us_arena_free(&input->names);
}
