#include "record/target.h"

#include "base/map.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct search {
    struct us_target *target;
    bool inherits;
    struct us_map task_by_tid;
    struct us_error *error;
};

static bool add_task(struct search *search, struct us_target_task task)
{
    uint32_t *index = us_map_at(&search->task_by_tid, task.tid, 0);
    if (!index)
        return us_fail_memory(search->error);
    if (*index == US_NONE) {
        *index = (uint32_t)search->target->tasks.count;
        return us_vec_push(&search->target->tasks, task) || us_fail_memory(search->error);
    }
    struct us_target_task *known = &search->target->tasks.items[*index];
    known->sampled |= task.sampled;
    known->inherit |= task.inherit;
    return true;
}

static bool add_running(struct search *search, uint32_t pid)
{
    struct us_task_ids *running = &search->target->running;
    for (size_t i = 0; i < running->count; i++)
        if (running->items[i] == pid)
            return true;
    return us_vec_push(running, pid) || us_fail_memory(search->error);
}

/* All threads of the process, or only the one with `id`. */
static bool add_running_threads(struct search *search, uint32_t pid, uint32_t id,
                                bool whole_process)
{
    struct us_task_ids tids = {0};
    bool ok =
        add_running(search, pid) && (us_list_threads(pid, &tids) || us_fail_memory(search->error));
    for (size_t i = 0; ok && i < tids.count; i++)
        ok = add_task(search, (struct us_target_task){
                                  .tid = tids.items[i],
                                  .sampled = whole_process || tids.items[i] == id,
                                  .inherit = whole_process && search->inherits,
                              });
    us_vec_free(&tids);
    return ok;
}

static bool add_threads(struct search *search, const char *text, bool whole_process)
{
    const char *kind = whole_process ? "process" : "thread";
    uint64_t id;
    uint64_t pid;
    if (!us_parse_number(text, &id) || !id || id > INT_MAX)
        return us_fail(search->error, US_ERROR_USAGE, "'%s' is not a %s id", text, kind);
    if (!us_task_status((uint32_t)id, "Tgid", 10, &pid))
        return us_fail(search->error, US_ERROR_SYSTEM, "there is no %s %s", kind, text);
    return add_running_threads(search, (uint32_t)pid, (uint32_t)id, whole_process);
}

static bool add_process(struct search *search, const char *text)
{
    return add_threads(search, text, true);
}

static bool add_thread(struct search *search, const char *text)
{
    return add_threads(search, text, false);
}

/* /proc guards this link as the kernel guards sampling. */
static bool is_forbidden(uint32_t pid)
{
    char path[32], ignored;
    snprintf(path, sizeof path, "/proc/%u/exe", pid);
    return readlink(path, &ignored, 1) < 0 && errno == EACCES;
}

static bool list_parents(struct us_task_ids *pids, struct us_map *parents)
{
    if (!us_list_processes(pids))
        return false;
    for (size_t i = 0; i < pids->count; i++) {
        uint64_t parent;
        if (!us_task_status(pids->items[i], "PPid", 10, &parent))
            continue;
        uint32_t *known = us_map_at(parents, pids->items[i], 0);
        if (!known)
            return false;
        *known = (uint32_t)parent;
    }
    return true;
}

/* Neither we nor our command count, though we may descend from the target, such as a shell. */
static bool descends_from_target(const struct search *search, const struct us_map *parents,
                                 uint32_t pid, uint32_t command)
{
    for (size_t steps = 0; steps < parents->count && pid != US_NONE; steps++) {
        if (pid == command)
            return false;
        if (us_map_get(&search->task_by_tid, pid, 0) != US_NONE)
            return steps > 0;
        if (pid == (uint32_t)getpid())
            return false;
        pid = us_map_get(parents, pid, 0);
    }
    return false;
}

static bool add_descendants(struct search *search, uint32_t command)
{
    struct us_task_ids pids = {0};
    struct us_map parents = {0};
    bool ok = list_parents(&pids, &parents) || us_fail_memory(search->error);
    for (size_t i = 0; ok && i < pids.count; i++) {
        uint32_t pid = pids.items[i];
        if (!descends_from_target(search, &parents, pid, command))
            continue;
        if (is_forbidden(pid))
            search->target->forbidden++;
        else
            ok = add_running_threads(search, pid, pid, true);
    }
    us_vec_free(&pids);
    us_map_free(&parents);
    return ok;
}

static bool add_cgroup(struct search *search, const char *name)
{
    int folder = -1;
    if (*name) {
        char mount[PATH_MAX];
        if (!us_find_mount("cgroup", "perf_event", mount, sizeof mount) &&
            !us_find_mount("cgroup2", NULL, mount, sizeof mount))
            return us_fail(search->error, US_ERROR_SYSTEM,
                           "cannot find cgroup %s: no cgroup file system is mounted", name);
        if (!strncmp(name, mount, strlen(mount)))
            name += strlen(mount);
        char path[2 * PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", mount, name + (*name == '/'));
        folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0)
            return us_fail_errno(search->error, "cannot open the cgroup %s", path);
    }
    if (us_vec_push(&search->target->cgroups, folder))
        return true;
    if (folder >= 0)
        close(folder);
    return us_fail_memory(search->error);
}

static bool add_each(struct search *search, const char *list,
                     bool (*add)(struct search *, const char *))
{
    if (!list)
        return true;
    char *copy = strdup(list);
    bool ok = copy || us_fail_memory(search->error);
    for (char *rest = copy, *item; ok && (item = strsep(&rest, ","));)
        ok = add(search, item);
    free(copy);
    return ok;
}

static bool find_cpus(struct us_target *target, const char *chosen, struct us_error *error)
{
    static const char path[] = "/sys/devices/system/cpu/online";
    char text[4096];
    struct us_cpu_set online;
    if (!us_system_text(text, sizeof text, path))
        return us_fail_errno(error, "cannot read %s", path);
    if (!us_parse_cpus(text, &online))
        return us_fail(error, US_ERROR_LIMIT, "%s is not a list of CPUs below %d", path,
                       US_MAX_CPUS);
    target->sampled_cpus = online;
    if (chosen && !us_parse_cpus(chosen, &target->sampled_cpus))
        return us_fail(error, US_ERROR_USAGE, "'%s' is not a list of CPUs such as 0,2-3", chosen);
    for (unsigned cpu = 0; cpu < US_MAX_CPUS; cpu++) {
        if (us_cpu_set_has(&online, cpu)) {
            if (!us_vec_push(&target->cpus, cpu))
                return us_fail_memory(error);
        } else if (us_cpu_set_has(&target->sampled_cpus, cpu)) {
            return us_fail(error, US_ERROR_USAGE, "CPU %u is not among those online, %s", cpu,
                           text);
        }
    }
    return true;
}

static bool find_tasks(struct search *search, const struct us_live_options *options)
{
    struct us_target *target = search->target;
    bool attaches = options->pids || options->tids;
    if (attaches && (options->all_cpus || options->cgroups))
        return us_fail(search->error, US_ERROR_USAGE, "-p and -t do not go with -a or -G");
    if (attaches)
        return add_each(search, options->pids, add_process) &&
               (!options->pids || !search->inherits || add_descendants(search, options->child)) &&
               add_each(search, options->tids, add_thread);
    target->system_wide = options->all_cpus || options->cpus || options->cgroups;
    if (target->system_wide)
        return add_each(search, options->cgroups, add_cgroup) &&
               add_task(search, (struct us_target_task){.tid = US_EVERY_TASK, .sampled = true});
    if (!options->child)
        return us_fail(search->error, US_ERROR_USAGE,
                       "nothing to record: give a command, or one of -p, -t, -a, -C and -G");
    target->starts_at_exec = true;
    return add_task(search, (struct us_target_task){options->child, true, search->inherits});
}

bool us_target_find(struct us_target *target, const struct us_live_options *options,
                    struct us_error *error)
{
    struct search search = {.target = target, .inherits = !options->no_inherit, .error = error};
    bool ok = find_cpus(target, options->cpus, error) && find_tasks(&search, options);
    us_map_free(&search.task_by_tid);
    return ok;
}

void us_target_free(struct us_target *target)
{
    for (size_t i = 0; i < target->cgroups.count; i++)
        if (target->cgroups.items[i] >= 0)
            close(target->cgroups.items[i]);
    us_vec_free(&target->cgroups);
    us_vec_free(&target->cpus);
    us_vec_free(&target->running);
    us_vec_free(&target->tasks);
}

bool us_target_covers(const struct us_target *target, const struct us_target *later)
{
    struct us_map known = {0};
    bool covers = true;
    for (size_t i = 0; covers && i < target->tasks.count; i++) {
        uint32_t *mark = us_map_at(&known, target->tasks.items[i].tid, 0);
        if ((covers = mark != NULL))
            *mark = 0;
    }
    for (size_t i = 0; covers && i < later->tasks.count; i++)
        covers = !later->tasks.items[i].inherit ||
                 us_map_get(&known, later->tasks.items[i].tid, 0) != US_NONE;
    us_map_free(&known);
    return covers;
}

int us_target_cgroup(const struct us_target *target, size_t event)
{
    size_t index = target->cgroups.count == 1 ? 0 : event;
    return index < target->cgroups.count ? target->cgroups.items[index] : -1;
}
