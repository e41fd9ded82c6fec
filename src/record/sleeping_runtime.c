#include "record/sleeping_runtime.h"

#include "record/synthesize.h"
#include "record/system.h"

#include <inttypes.h>

uint64_t us_count_switches(uint32_t tid)
{
    uint64_t voluntary = 0, forced = 0;
    us_task_status(tid, "voluntary_ctxt_switches", 10, &voluntary);
    us_task_status(tid, "nonvoluntary_ctxt_switches", 10, &forced);
    return voluntary + forced;
}

static bool look_for_runtime(struct us_sleeping_runtime *sleeping, uint32_t pid)
{
    us_runtime_processes_exec(&sleeping->processes, sleeping->pid);
    sleeping->pid = pid;
    char *maps = us_system_file(NULL, "/proc/%" PRIu32 "/maps", pid);
    bool has_memory = true;
    struct us_mmap_fields mmap;
    for (char *rest = maps, *line; has_memory && (line = strsep(&rest, "\n"));)
        if (us_parse_maps_line(line, &mmap) && mmap.executable)
            has_memory = us_runtime_processes_map(
                &sleeping->processes,
                &(struct us_mapped_file){pid, mmap.path, mmap.start, mmap.length, mmap.file_offset,
                                         .inode = mmap.inode});
    free(maps);
    return has_memory;
}

/* The file says "running" unless the thread is off its CPU. */
static bool has_slept_on(uint32_t tid, uint64_t switches)
{
    char call[256];
    return us_system_text(call, sizeof call, "/proc/%" PRIu32 "/syscall", tid) &&
           strcmp(call, "running") != 0 && us_count_switches(tid) == switches;
}

bool us_capture_sleeper(struct us_sleeping_runtime *sleeping, uint32_t pid, uint32_t tid,
                        uint64_t thread_pointer, uint64_t switches, struct us_bytes *capture)
{
    *capture = (struct us_bytes){0};
    if (!thread_pointer)
        return true;
    if (pid != sleeping->pid && !look_for_runtime(sleeping, pid))
        return false;
    struct us_runtime_process *process = us_runtime_process(&sleeping->processes, pid);
    if (!process || process->found.gap || !process->found.runtime->capture_still)
        return true;
    uint64_t now = us_now();
    size_t size = 0;
    us_runtime_process_begin(process, tid, now, now);
    free(sleeping->capture);
    sleeping->capture = process->found.runtime->capture_still(
        process->found.layout, &process->remote, thread_pointer, &size);
    if (sleeping->capture && has_slept_on(tid, switches))
        *capture = (struct us_bytes){sleeping->capture, size};
    return sleeping->capture != NULL;
}

void us_sleeping_runtime_free(struct us_sleeping_runtime *sleeping)
{
    us_runtime_processes_free(&sleeping->processes);
    free(sleeping->capture);
}
