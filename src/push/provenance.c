#include "push/provenance.h"

#include "record/system.h"
#include "sys/file.h"

#include <stdio.h>
#include <unistd.h>

enum { CONTAINER_ID_LENGTH = 64, MOST_GENERATIONS = 16, LONGEST_COMM = 15 };

static bool ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), wanted = strlen(suffix);
    return length > wanted && !strcmp(text + length - wanted, suffix);
}

/* Docker, containerd, CRI-O and Podman all name a folder by 64 hex digits, bare or between a prefix
 * and ".scope". The monitors of the last two have the id too, but run outside the container. */
static char *find_container_id(char *folder)
{
    char *dash = strrchr(folder, '-'), *id = dash ? dash + 1 : folder;
    if (strspn(id, "0123456789abcdef") != CONTAINER_ID_LENGTH || strstr(folder, "conmon-"))
        return NULL;
    const char *rest = id + CONTAINER_ID_LENGTH;
    return !*rest || !strcmp(rest, ".scope") ? id : NULL;
}

/* The innermost of each wins, as with a user's services or a container within a container. */
bool us_provenances_parse_cgroups(struct us_provenances *origins, char *text,
                                  struct us_provenance *origin)
{
    const char *unit = NULL, *container = NULL;
    for (char *line; (line = strsep(&text, "\n"));) {
        if (strncmp(line, "0::", 3) != 0 && !strstr(line, ":name=systemd:"))
            continue;
        for (char *folder; (folder = strsep(&line, "/"));) {
            char *id = find_container_id(folder);
            if (id) {
                id[CONTAINER_ID_LENGTH] = '\0';
                container = id;
            } else if (ends_with(folder, ".service") || ends_with(folder, ".scope")) {
                unit = folder;
            }
        }
    }
    origin->unit = unit ? us_strings_intern(&origins->texts, unit) : NULL;
    origin->container = container ? us_strings_intern(&origins->texts, container) : NULL;
    return !unit == !origin->unit && !container == !origin->container;
}

bool us_provenances_note_fork(struct us_provenances *origins, uint32_t pid, uint32_t parent)
{
    uint32_t *known = us_map_at(&origins->parents, pid, 0);
    if (known)
        *known = parent;
    return known != NULL;
}

/* A process may have moved since it was last seen, as before the exec of a service or container.
 * What the init process starts, it moves to a cgroup of its own. */
static bool find_cgroups(struct us_provenances *origins, const struct us_thread_label *thread,
                         struct us_provenance *origin)
{
    uint32_t pid = thread->pid;
    for (unsigned generation = 0; generation < MOST_GENERATIONS && pid != US_NONE; generation++) {
        uint32_t known = us_map_get(&origins->last_threads, pid, 0);
        char *text = known == US_NONE || pid == thread->tid
                         ? us_system_file(NULL, "/proc/%u/cgroup", pid)
                         : NULL;
        if (text) {
            bool parsed = us_provenances_parse_cgroups(origins, text, origin);
            free(text);
            return parsed;
        }
        if (known != US_NONE) {
            origin->unit = origins->threads.items[known].unit;
            origin->container = origins->threads.items[known].container;
            return true;
        }
        pid = us_map_get(&origins->parents, pid, 0);
        pid = pid == 1 ? US_NONE : pid;
    }
    return true;
}

/* The kernel keeps only the start of a long name. The file has the rest, unless the process has
 * named itself or gone on to another program. */
static void complete_name(char name[NAME_MAX + 1], uint32_t pid)
{
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/%u/exe", pid);
    ssize_t length = strlen(name) == LONGEST_COMM ? readlink(link, path, sizeof path - 1) : -1;
    if (length < 0)
        return;
    path[length] = '\0';
    if (ends_with(path, " (deleted)"))
        path[(size_t)length - strlen(" (deleted)")] = '\0';
    if (!strncmp(us_base_name(path), name, LONGEST_COMM))
        snprintf(name, NAME_MAX + 1, "%s", us_base_name(path));
}

static bool find_process(struct us_provenances *origins, const struct us_thread_label *thread,
                         struct us_provenance *origin)
{
    char name[NAME_MAX + 1];
    if (thread->pid == thread->tid)
        snprintf(name, sizeof name, "%s", thread->comm);
    else if (!us_system_text(name, sizeof name, "/proc/%u/comm", thread->pid))
        return true;
    complete_name(name, thread->pid);
    return (origin->process = us_strings_intern(&origins->texts, name)) != NULL;
}

bool us_provenances_add(struct us_provenances *origins, const struct us_thread_label *thread)
{
    struct us_provenance origin = {0};
    if (!find_process(origins, thread, &origin) || !find_cgroups(origins, thread, &origin) ||
        !us_vec_push(&origins->threads, origin))
        return false;
    uint32_t *last = us_map_at(&origins->last_threads, thread->pid, 0);
    if (last)
        *last = (uint32_t)origins->threads.count - 1;
    return last != NULL;
}

void us_provenances_free(struct us_provenances *origins)
{
    us_vec_free(&origins->threads);
    us_map_free(&origins->parents);
    us_map_free(&origins->last_threads);
    us_strings_free(&origins->texts);
    *origins = (struct us_provenances){0};
}
