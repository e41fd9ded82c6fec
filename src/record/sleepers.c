#include "record/sleepers.h"

#include "record/bpf/state_sample.h"
#include "record/held_sample.h"
#include "source/annex.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

/* Without the collector, the kernel tells only the stack pointer and the PC. Every other register
 * gets a value that leads nowhere. */
static bool read_proc_state(const struct us_arch *kernel, uint32_t tid, struct us_wire_state *state)
{
    char text[256];
    uint64_t sp;
    uint64_t pc;
    if (!us_system_text(text, sizeof text, "/proc/%" PRIu32 "/syscall", tid))
        return false;
    char *last = strrchr(text, ' ');
    if (!last || !us_parse_number(last + 1, &pc))
        return false;
    *last = '\0';
    if (!(last = strrchr(text, ' ')) || !us_parse_number(last + 1, &sp))
        return false;
    *state = (struct us_wire_state){.abi = sp >> 32 ? US_ABI_64 : US_ABI_32};
    const struct us_arch *task = us_arch_of_task(kernel, (enum us_abi)state->abi);
    if (!task)
        return false;
    const struct us_slots *slots = sp >> 32 ? kernel->layout->wide : kernel->layout->narrow;
    for (unsigned bit = 0; bit < US_WIRE_REGISTERS; bit++)
        state->registers[bit] = bit == kernel->layout->pc_bit ? pc
                                : slots->bits >> bit & 1 && slots->slot[bit] == task->sp
                                    ? sp
                                    : UINT64_MAX;
    return true;
}

/* Reading stops at the end of the stack's mapping, and needs the right to trace the thread. */
static bool add_stack(const struct us_arch *kernel, uint64_t top, struct us_bytes runtime,
                      struct us_record *sample)
{
    uint64_t sp;
    if (!us_sampled_stack_pointer(kernel, sample, &sp))
        return true;
    char path[32];
    snprintf(path, sizeof path, "/proc/%" PRIu32 "/mem", sample->tid);
    int memory = open(path, O_RDONLY | O_CLOEXEC);
    if (memory < 0)
        return true;
    size_t most = top <= sp                      ? US_MAX_DUMP_SIZE
                  : top - sp < US_WIRE_MAX_STACK ? (size_t)(top - sp)
                                                 : US_WIRE_MAX_STACK;
    uint8_t *bytes = malloc(most);
    ssize_t size = bytes ? pread(memory, bytes, most, (off_t)sp) : 0;
    close(memory);
    struct us_record bare = *sample;
    uint8_t *room = size > 0 ? us_annex_attach(sample, runtime, 0, (uint32_t)size) : NULL;
    if (room) {
        memcpy(room, bytes, (size_t)size);
        us_let_go(&bare);
    }
    bool ok = bytes && (room || size <= 0);
    free(bytes);
    return ok;
}

/* The letter for its state; zero for a thread that is gone, and for one of the kernel's own. */
static char state_of(uint32_t tid)
{
    enum { PF_KTHREAD = 0x200000, FIELDS_BEFORE_FLAGS = 7 };
    char text[1024];
    const char *field = us_system_text(text, sizeof text, "/proc/%" PRIu32 "/stat", tid)
                            ? strrchr(text, ')')
                            : NULL;
    if (!field || !field[1])
        return 0;
    char letter = field[2];
    for (int i = 0; field && i < FIELDS_BEFORE_FLAGS; i++)
        field = strchr(field + 1, ' ');
    if (!field || strtoul(field, NULL, 10) & PF_KTHREAD || strchr("ZX", letter))
        return 0;
    return letter;
}

/* `switches` were counted before `state` was read. */
static bool make_sample(struct us_sleeper_search *search, const struct us_wire_state *state,
                        uint64_t switches, struct us_record *sample)
{
    struct us_bytes runtime;
    sample->event = search->event;
    return us_sample_of_state(state, 0, sample) &&
           (!search->with_stacks ||
            (us_capture_sleeper(&search->runtime, sample->pid, sample->tid, state->thread_pointer,
                                switches, &runtime) &&
             add_stack(search->kernel, state->stack_top, runtime, sample)));
}

bool us_sample_last_wait(struct us_sleeper_search *search, struct us_record *sample)
{
    struct us_wire_description before;
    struct us_wire_description after;
    uint64_t switches = us_count_switches(sample->tid);
    if (!us_collector_describe(search->collector, sample->tid, &before) || !before.thread.left_at)
        return true;
    sample->time = before.thread.left_at;
    bool ok = make_sample(search, &before.state, switches, sample);
    if (!ok || !us_collector_describe(search->collector, sample->tid, &after) ||
        after.thread.left_at != before.thread.left_at)
        us_let_go(sample);
    return ok;
}

static bool adopt(struct us_sleeper_search *search, struct us_waits *waits, uint32_t tid)
{
    char letter = state_of(tid);
    uint64_t pid;
    if (!letter || !us_task_status(tid, "Tgid", 10, &pid))
        return true;
    struct us_record sample = {.pid = (uint32_t)pid, .tid = tid};
    struct us_wire_description found;
    uint64_t switches = us_count_switches(tid);
    bool ok = true;
    /* A thread that is ready to run may be on a CPU, and what the kernel has of it stale. */
    bool is_waiting = letter != 'R' && search->kernel;
    bool described = is_waiting && us_collector_describe(search->collector, tid, &found);
    if (described)
        us_collector_adopt(search->collector, &found);
    if (described || (is_waiting && read_proc_state(search->kernel, tid, &found.state)))
        ok = make_sample(search, &found.state, switches, &sample);
    sample.time = us_now();
    ok =
        ok && us_waits_adopt(waits, sample.pid, tid, search->start, letter == 'R' ? NULL : &sample);
    us_let_go(&sample);
    return ok;
}

/* Takes over `folder`, a cgroup's, and goes through those inside it too. */
static bool list_cgroup(int folder, struct us_task_ids *tids)
{
    char *list = us_system_file(NULL, "/proc/self/fd/%d/cgroup.threads", folder);
    list = list ? list : us_system_file(NULL, "/proc/self/fd/%d/tasks", folder);
    bool ok = true;
    uint64_t tid;
    for (char *rest = list, *line; ok && (line = strsep(&rest, "\n"));)
        ok = !us_parse_number(line, &tid) || us_vec_push(tids, (uint32_t)tid);
    free(list);
    DIR *listing = fdopendir(folder);
    if (!listing) {
        close(folder);
        return ok;
    }
    for (const struct dirent *entry; ok && (entry = readdir(listing));) {
        bool is_inner = entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
                        strcmp(entry->d_name, "..") != 0;
        int inner = is_inner ? openat(folder, entry->d_name, O_RDONLY | O_CLOEXEC) : -1;
        ok = inner < 0 || list_cgroup(inner, tids);
    }
    closedir(listing);
    return ok;
}

static bool list_threads(const struct us_target *target, struct us_task_ids *tids)
{
    int cgroup = us_target_cgroup(target, 0);
    if (cgroup >= 0) {
        int folder = openat(cgroup, ".", O_RDONLY | O_CLOEXEC);
        return folder < 0 || list_cgroup(folder, tids);
    }
    bool ok = true;
    for (size_t i = 0; ok && target->system_wide && i < target->running.count; i++)
        ok = us_list_threads(target->running.items[i], tids);
    for (size_t i = 0; ok && !target->system_wide && i < target->tasks.count; i++)
        ok = !target->tasks.items[i].sampled || us_vec_push(tids, target->tasks.items[i].tid);
    return ok;
}

bool us_adopt_sleepers(struct us_sleeper_search *search, struct us_waits *waits)
{
    struct us_task_ids tids = {0};
    bool ok = list_threads(search->target, &tids);
    for (size_t i = 0; ok && i < tids.count; i++)
        ok = adopt(search, waits, tids.items[i]);
    us_sleeping_runtime_free(&search->runtime);
    search->runtime = (struct us_sleeping_runtime){0};
    us_vec_free(&tids);
    return ok;
}
