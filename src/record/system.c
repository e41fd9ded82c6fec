#include "record/system.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static bool take_index(const char **text, size_t limit, size_t *index)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    unsigned long value = strtoul(*text, &end, 10);
    *text = end;
    *index = value;
    return value < limit;
}

bool us_parse_ranges(const char *text, uint64_t *words, size_t word_count)
{
    memset(words, 0, word_count * sizeof *words);
    for (;; text++) {
        size_t first;
        if (!take_index(&text, word_count * 64, &first))
            return false;
        size_t last = first;
        if (*text == '-') {
            text++;
            if (!take_index(&text, word_count * 64, &last) || last < first)
                return false;
        }
        for (size_t i = first; i <= last; i++)
            words[i / 64] |= UINT64_C(1) << i % 64;
        if (*text != ',')
            return !*text;
    }
}

bool us_parse_number(const char *text, uint64_t *value)
{
    if (!isdigit((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    *value = strtoull(text, &end, text[1] == 'x' ? 16 : 10);
    return !errno && !*end;
}

static char *read_all(int descriptor, size_t *size)
{
    US_VEC(char) text = {0};
    while (us_vec_reserve(&text, text.count + 4096)) {
        ssize_t got = read(descriptor, text.items + text.count, text.capacity - text.count - 1);
        if (got > 0) {
            text.count += (size_t)got;
        } else if (got == 0) {
            text.items[text.count] = '\0';
            *size = text.count;
            return text.items;
        } else if (errno != EINTR) {
            break;
        }
    }
    free(text.items);
    return NULL;
}

__attribute__((format(printf, 2, 0))) static char *read_file(size_t *size, const char *format,
                                                             va_list arguments)
{
    char path[PATH_MAX];
    if (vsnprintf(path, sizeof path, format, arguments) >= (int)sizeof path) {
        errno = ENAMETOOLONG;
        return NULL;
    }
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    char *text = read_all(descriptor, size);
    int cause = errno;
    close(descriptor);
    errno = cause;
    return text;
}

char *us_system_file(size_t *size, const char *format, ...)
{
    size_t unwanted;
    va_list arguments;
    va_start(arguments, format);
    char *text = read_file(size ? size : &unwanted, format, arguments);
    va_end(arguments);
    return text;
}

bool us_system_text(char *text, size_t size, const char *format, ...)
{
    size_t length;
    va_list arguments;
    va_start(arguments, format);
    char *whole = read_file(&length, format, arguments);
    va_end(arguments);
    if (!whole)
        return false;
    if (length && whole[length - 1] == '\n')
        whole[--length] = '\0';
    bool fits = length < size;
    if (fits)
        memcpy(text, whole, length + 1);
    free(whole);
    if (!fits)
        errno = EFBIG;
    return fits;
}

long long us_kernel_setting(const char *name, long long otherwise)
{
    char text[32];
    if (!us_system_text(text, sizeof text, "/proc/sys/kernel/%s", name))
        return otherwise;
    return strtoll(text, NULL, 10);
}

bool us_find_mount(const char *type, const char *option, char *path, size_t size)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return false;
    bool found = false;
    struct mntent mount;
    char strings[2 * PATH_MAX];
    while (!found && getmntent_r(mounts, &mount, strings, sizeof strings))
        found = !strcmp(mount.mnt_type, type) && (!option || hasmntopt(&mount, option)) &&
                (size_t)snprintf(path, size, "%s", mount.mnt_dir) < size;
    endmntent(mounts);
    return found;
}

static bool list_numbers(const char *path, struct us_task_ids *ids)
{
    DIR *folder = opendir(path);
    if (!folder)
        return errno != ENOMEM;
    bool ok = true;
    for (struct dirent *entry; ok && (entry = readdir(folder));) {
        uint64_t id;
        if (us_parse_number(entry->d_name, &id))
            ok = us_vec_push(ids, (uint32_t)id);
    }
    closedir(folder);
    return ok;
}

bool us_list_processes(struct us_task_ids *pids)
{
    return list_numbers("/proc", pids);
}

bool us_list_threads(uint32_t pid, struct us_task_ids *tids)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%u/task", pid);
    return list_numbers(path, tids);
}

bool us_task_status(uint32_t tid, const char *field, int base, uint64_t *value)
{
    char *status = us_system_file(NULL, "/proc/%u/status", tid);
    if (!status)
        return false;
    char label[32];
    int length = snprintf(label, sizeof label, "\n%s:", field);
    const char *line = strstr(status, label);
    bool found = line != NULL;
    if (found)
        *value = strtoull(line + length, NULL, base);
    free(status);
    return found;
}

uint64_t us_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * US_SECOND + (uint64_t)now.tv_nsec;
}
