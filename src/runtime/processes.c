#include "runtime/processes.h"

#include "sys/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    LARGEST_NOTEBOOK = 32 << 20,
    FETCHES_FOR_A_SAMPLE = 40000, /* enough for the largest script whose lines we count */
    GRACE_NANOSECONDS = 500 * 1000 * 1000,
};

static int open_memory(uint32_t task)
{
    char path[PATH_MAX];
    us_path(path, "/proc/%" PRIu32 "/mem", task);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* The descriptor stays with the address space, so no later owner of the pid is ever read. */
static enum us_fetched fetch(void *context, uint64_t address, uint8_t *bytes, size_t size)
{
    struct us_runtime_process *process = context;
    if (process->memory < 0 && (process->memory = open_memory(process->last_tid)) < 0 &&
        (process->memory = open_memory(process->pid)) < 0) {
        process->is_forbidden = errno != ENOENT && errno != ESRCH;
        return US_FETCH_GONE;
    }
    if (address > (uint64_t)INT64_MAX - size)
        return US_FETCH_UNMAPPED;
    ssize_t got = pread(process->memory, bytes, size, (off_t)address);
    return got == (ssize_t)size ? US_FETCHED : got ? US_FETCH_UNMAPPED : US_FETCH_GONE;
}

static size_t position_of(const struct us_runtime_processes *processes, uint32_t pid)
{
    size_t low = 0, high = processes->by_pid.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (processes->by_pid.items[middle]->pid < pid)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct us_runtime_process *us_runtime_process(const struct us_runtime_processes *processes,
                                              uint32_t pid)
{
    size_t at = position_of(processes, pid);
    return at < processes->by_pid.count && processes->by_pid.items[at]->pid == pid
               ? processes->by_pid.items[at]
               : NULL;
}

static bool needs_plan(const struct us_runtime_processes *processes,
                       const struct us_runtime_process *process)
{
    return processes->set_plan && process->found.runtime->capture_plan && !process->found.gap;
}

/* Zeros if it cannot be read. */
static struct us_plan_key read_plan_key(uint32_t pid)
{
    enum { NAME_FIELD = 2, CODE_END_FIELD = 27, LARGEST_STAT = 4096 };
    char path[PATH_MAX], text[LARGEST_STAT] = "";
    struct us_file file;
    us_path(path, "/proc/%" PRIu32 "/stat", pid);
    if (us_file_read(&file, path, sizeof text - 1) && file.bytes.size)
        memcpy(text, file.bytes.data, file.bytes.size);
    us_file_close(&file);
    char *at = strrchr(text, ')');
    for (int field = NAME_FIELD; at && field < CODE_END_FIELD; field++)
        at = strchr(at + 1, ' ');
    uint64_t code_end = at ? strtoull(at, &at, 10) : 0;
    uint64_t stack_start = at ? strtoull(at, NULL, 10) : 0;
    return (struct us_plan_key){stack_start ? code_end : 0, stack_start};
}

static bool same_key(struct us_plan_key left, struct us_plan_key right)
{
    return left.code_end == right.code_end && left.stack_start == right.stack_start;
}

static void withdraw_plan(struct us_runtime_processes *processes,
                          struct us_runtime_process *process)
{
    struct us_plan_key key = process->plan_key;
    process->plan_key = (struct us_plan_key){0};
    if (!key.stack_start)
        return;
    for (size_t i = 0; i < processes->by_pid.count; i++)
        if (same_key(processes->by_pid.items[i]->plan_key, key))
            return;
    processes->set_plan(processes->context, key, (struct us_bytes){0});
}

void us_runtime_process_renew_plan(struct us_runtime_processes *processes,
                                   struct us_runtime_process *process)
{
    if (!needs_plan(processes, process) || process->planned_at > process->remote.sample_time)
        return;
    process->planned_at = process->remote.now;
    struct us_plan_key key = read_plan_key(process->pid);
    if (!key.stack_start || same_key(key, process->plan_key))
        return;
    withdraw_plan(processes, process);
    process->plan_key = key;
    processes->set_plan(processes->context, key,
                        process->found.runtime->capture_plan(process->found.layout));
}

/* Takes over the layout. A forked process comes with its parent's key. */
static bool add(struct us_runtime_processes *processes, uint32_t pid, struct us_detected found,
                struct us_plan_key key)
{
    if (!processes->cache)
        processes->cache = calloc(1, sizeof *processes->cache);
    struct us_runtime_process *process = malloc(sizeof *process);
    if (!process || !processes->cache ||
        !us_vec_reserve(&processes->by_pid, processes->by_pid.count + 1)) {
        free(process);
        free(found.layout);
        return false;
    }
    *process = (struct us_runtime_process){
        pid,
        pid,
        found,
        {fetch, process, processes->cache, .owner = ++processes->arrivals},
        .plan_key = key,
        .memory = -1};
    size_t at = position_of(processes, pid);
    struct us_runtime_process **items = processes->by_pid.items;
    for (size_t i = processes->by_pid.count++; i > at; i--)
        items[i] = items[i - 1];
    items[at] = process;
    if (!key.stack_start)
        us_runtime_process_renew_plan(processes, process);
    return true;
}

static void destroy(struct us_runtime_process *process)
{
    if (process->memory >= 0)
        close(process->memory);
    us_notebook_clear(&process->notebook);
    free(process->found.layout);
    free(process);
}

void us_runtime_processes_exec(struct us_runtime_processes *processes, uint32_t pid)
{
    struct us_runtime_process *process = us_runtime_process(processes, pid);
    if (!process)
        return;
    processes->exited -= process->leader_exited;
    withdraw_plan(processes, process);
    size_t at = position_of(processes, pid);
    for (processes->by_pid.count--; at < processes->by_pid.count; at++)
        processes->by_pid.items[at] = processes->by_pid.items[at + 1];
    destroy(process);
}

bool us_runtime_processes_map(struct us_runtime_processes *processes,
                              const struct us_mapped_file *mapped)
{
    if (!us_may_be_runtime(mapped->path) || us_runtime_process(processes, mapped->pid))
        return true;
    struct us_detected found;
    enum us_detection detection = us_known_files_detect(&processes->files, mapped, &found);
    if (detection != US_DETECTION_DONE)
        return detection == US_DETECTION_NO_FILE;
    return !found.runtime || add(processes, mapped->pid, found, (struct us_plan_key){0});
}

bool us_runtime_processes_fork(struct us_runtime_processes *processes, uint32_t parent,
                               uint32_t child)
{
    us_runtime_processes_exec(processes, child);
    const struct us_runtime_process *original = us_runtime_process(processes, parent);
    if (!original)
        return true;
    struct us_detected found = original->found;
    return us_detected_copy(&found, 0) && add(processes, child, found, original->plan_key);
}

void us_runtime_processes_exit(struct us_runtime_processes *processes, uint32_t pid)
{
    struct us_runtime_process *process = us_runtime_process(processes, pid);
    if (process && !process->leader_exited) {
        process->leader_exited = true;
        processes->exited++;
    }
}

void us_runtime_processes_sweep(struct us_runtime_processes *processes, uint64_t now)
{
    uint8_t byte;
    for (size_t i = processes->by_pid.count; processes->exited && i-- > 0;) {
        struct us_runtime_process *process = processes->by_pid.items[i];
        if (!process->leader_exited || now - process->swept_at < GRACE_NANOSECONDS)
            continue;
        bool was_swept = process->swept_at;
        process->swept_at = now;
        if (was_swept &&
            (getpgid((pid_t)process->pid) < 0 || fetch(process, 0, &byte, 1) == US_FETCH_GONE))
            us_runtime_processes_exec(processes, process->pid);
    }
}

void us_runtime_processes_free(struct us_runtime_processes *processes)
{
    for (size_t i = 0; i < processes->by_pid.count; i++)
        destroy(processes->by_pid.items[i]);
    us_vec_free(&processes->by_pid);
    us_known_files_clear(&processes->files);
    free(processes->cache);
}

void us_runtime_process_begin(struct us_runtime_process *process, uint32_t tid,
                              uint64_t sample_time, uint64_t now)
{
    if (process->notebook.size > LARGEST_NOTEBOOK)
        us_notebook_clear(&process->notebook);
    process->last_tid = tid;
    us_remote_begin(&process->remote, sample_time, now, FETCHES_FOR_A_SAMPLE);
}
