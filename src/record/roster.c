#include "record/roster.h"

#include "record/system.h"
#include "source/layout.h"

#include <stdio.h>

enum { FEWEST_TASKS_FOR_A_SWEEP = 256, FEWEST_MAPPINGS_TO_THIN = 128, NAME_SIZE = 16 };

/* A record of a mapping or of a kernel symbol. Forked processes share it. */
struct mapping {
    uint64_t start, length;
    const struct us_event *event;
    size_t references, size;
    bool removed;
    uint8_t bytes[];
};

/* The kernel is the task US_NO_TASK. */
struct us_roster_task {
    struct us_task_fields ids;
    char name[NAME_SIZE];
    uint32_t file;      /* the last that has heard of it */
    uint64_t exit_time; /* samples can follow an exit */
    bool has_threads;   /* during a sweep */
    /* Only in the task whose tid is the pid, oldest first. */
    US_VEC(struct mapping *) mappings;
    size_t mappings_kept; /* by the last thinning */
};

static void release(struct mapping *mapping)
{
    if (!--mapping->references)
        free(mapping);
}

static void unmap(struct us_roster_task *task)
{
    for (size_t i = 0; i < task->mappings.count; i++)
        release(task->mappings.items[i]);
    us_vec_free(&task->mappings);
    task->mappings_kept = 0;
}

/* The results of these two hold until a task is added. */
static struct us_roster_task *find(const struct us_roster *roster, uint32_t tid)
{
    uint32_t index = us_map_get(&roster->task_by_tid, tid, 0);
    return index == US_NONE ? NULL : &roster->tasks.items[index];
}

static struct us_roster_task *find_or_add(struct us_roster *roster, uint32_t pid, uint32_t tid)
{
    struct us_roster_task *known = find(roster, tid);
    if (known)
        return known;
    struct us_roster_task task = {.ids = {pid, pid, tid, pid, false}, .file = roster->file};
    uint32_t *index = us_map_at(&roster->task_by_tid, tid, 0);
    if (!index || !us_vec_push(&roster->tasks, task))
        return NULL;
    *index = (uint32_t)roster->tasks.count - 1;
    return &roster->tasks.items[*index];
}

static bool is_long_gone(const struct us_roster_task *task, uint64_t now)
{
    return task->exit_time && task->exit_time + US_SECOND < now;
}

static bool sweep(struct us_roster *roster, uint64_t now)
{
    size_t count = roster->tasks.count;
    if (count < 2 * roster->tasks_kept + FEWEST_TASKS_FOR_A_SWEEP)
        return true;
    struct us_roster_task *tasks = roster->tasks.items, *process;
    for (size_t i = 0; i < count; i++)
        if (!is_long_gone(&tasks[i], now) && (process = find(roster, tasks[i].ids.pid)))
            process->has_threads = true;
    us_map_free(&roster->task_by_tid);
    bool ok = true;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_long_gone(&tasks[i], now) && !tasks[i].has_threads) {
            unmap(&tasks[i]);
            continue;
        }
        uint32_t *index = us_map_at(&roster->task_by_tid, tasks[i].ids.tid, 0);
        if (index)
            *index = (uint32_t)kept;
        ok &= index != NULL;
        tasks[i].has_threads = false;
        tasks[kept++] = tasks[i];
    }
    roster->tasks.count = roster->tasks_kept = kept;
    return ok;
}

/* Drops the mappings whose place a later one has taken. */
static bool thin(struct us_roster_task *process)
{
    struct mapping **mappings = process->mappings.items;
    size_t count = process->mappings.count, first = count;
    struct us_map places = {0};
    bool ok = true;
    for (size_t i = count; i-- > 0;) {
        uint32_t *seen = us_map_at(&places, mappings[i]->start, mappings[i]->length);
        ok &= seen != NULL;
        bool gone = seen && (*seen != US_NONE || mappings[i]->removed);
        if (seen)
            *seen = 0;
        if (gone)
            release(mappings[i]);
        else
            mappings[--first] = mappings[i];
    }
    us_map_free(&places);
    for (size_t i = first; i < count; i++)
        mappings[i - first] = mappings[i];
    process->mappings.count = process->mappings_kept = count - first;
    return ok;
}

static bool add_mapping(struct us_roster *roster, uint32_t pid, const struct us_record *record,
                        uint64_t start, uint64_t length, bool removed)
{
    struct us_roster_task *process = find_or_add(roster, pid, pid);
    struct mapping *mapping = malloc(sizeof *mapping + record->bytes.size);
    if (!process || !mapping || !us_vec_push(&process->mappings, mapping)) {
        free(mapping);
        return false;
    }
    *mapping = (struct mapping){start, length, record->event, 1, record->bytes.size, removed};
    memcpy(mapping->bytes, record->bytes.data, record->bytes.size);
    return process->mappings.count < 2 * process->mappings_kept + FEWEST_MAPPINGS_TO_THIN ||
           thin(process);
}

/* The copy is of `pid`, which may have inherited the mapping, and keeps the file in time order. */
static void repeat_mapping(const struct mapping *mapping, uint32_t pid, uint64_t time,
                           struct us_encoder *out)
{
    us_encode_bytes(out, mapping->bytes, mapping->size);
    if (out->failed)
        return;
    uint8_t *end = out->bytes.items + out->bytes.count;
    uint8_t *sample_id = end - us_sample_id_size(&mapping->event->attr);
    uint32_t ids[] = {pid, pid};
    if (pid != US_NO_TASK) {
        memcpy(end - mapping->size + US_RECORD_HEADER_SIZE, ids, sizeof ids);
        memcpy(sample_id, ids, sizeof ids);
    }
    memcpy(sample_id + sizeof ids, &time, sizeof time);
}

static void introduce(struct us_roster *roster, uint32_t tid, const struct us_record *next,
                      struct us_encoder *out)
{
    struct us_roster_task *task = find(roster, tid);
    if (!task || task->file == roster->file)
        return;
    task->file = roster->file;
    if (tid != US_NO_TASK) {
        struct us_stamp stamp = {.event = next->event, .time = next->time};
        task->ids.synthesized = true;
        us_encode_task(out, &stamp, PERF_RECORD_FORK, &task->ids);
        if (*task->name)
            us_encode_comm(out, &stamp,
                           &(struct us_comm_fields){task->ids.pid, tid, .name = task->name});
    }
    for (size_t i = 0; i < task->mappings.count; i++)
        repeat_mapping(task->mappings.items[i], tid, next->time, out);
}

static void introduce_thread(struct us_roster *roster, uint32_t pid, uint32_t tid,
                             const struct us_record *next, struct us_encoder *out)
{
    introduce(roster, pid, next, out);
    if (tid != pid)
        introduce(roster, tid, next, out);
}

static bool follow_fork(struct us_roster *roster, const struct us_task_fields *fork, uint64_t time)
{
    struct us_roster_task *child = find_or_add(roster, fork->pid, fork->tid);
    if (!child)
        return false;
    child->ids = *fork;
    child->file = roster->file;
    child->exit_time = 0;
    if (fork->synthesized)
        return true;
    unmap(child);
    const struct us_roster_task *parent = find(roster, fork->parent_tid);
    const struct us_roster_task *process = find(roster, fork->parent_pid);
    memmove(child->name, parent ? parent->name : (char[NAME_SIZE]){0}, NAME_SIZE);
    for (size_t i = 0; fork->pid == fork->tid && process && i < process->mappings.count; i++) {
        if (!us_vec_push(&child->mappings, process->mappings.items[i]))
            return false;
        process->mappings.items[i]->references++;
    }
    return sweep(roster, time);
}

static bool follow_comm(struct us_roster *roster, const struct us_comm_fields *comm)
{
    struct us_roster_task *task = find_or_add(roster, comm->pid, comm->tid);
    if (!task)
        return false;
    snprintf(task->name, sizeof task->name, "%s", comm->name);
    /* Whichever thread calls exec takes the id of the leader, whose exit has been reported. */
    if (comm->exec) {
        unmap(task);
        task->exit_time = 0;
    }
    return true;
}

static bool follow(struct us_roster *roster, const struct us_record *record, struct us_encoder *out)
{
    union {
        struct us_mmap_fields mmap;
        struct us_comm_fields comm;
        struct us_task_fields task;
        struct us_ksymbol_fields symbol;
    } it;
    struct us_roster_task *task;
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        introduce_thread(roster, record->pid, record->tid, record, out);
        return true;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (!us_parse_mmap(record, &it.mmap))
            return true;
        introduce(roster, it.mmap.pid, record, out);
        return add_mapping(roster, it.mmap.pid, record, it.mmap.start, it.mmap.length, false);
    case PERF_RECORD_KSYMBOL:
        return !us_parse_ksymbol(record, &it.symbol) ||
               add_mapping(roster, US_NO_TASK, record, it.symbol.address, it.symbol.length,
                           it.symbol.removed);
    case PERF_RECORD_COMM:
        if (!us_parse_comm(record, &it.comm))
            return true;
        introduce_thread(roster, it.comm.pid, it.comm.tid, record, out);
        return follow_comm(roster, &it.comm);
    case PERF_RECORD_FORK:
        if (!us_parse_task(record, &it.task))
            return true;
        introduce_thread(roster, it.task.parent_pid, it.task.parent_tid, record, out);
        return follow_fork(roster, &it.task, record->time);
    case PERF_RECORD_EXIT:
        if (us_parse_task(record, &it.task) && (task = find(roster, it.task.tid)))
            task->exit_time = record->time;
        return true;
    default:
        return true;
    }
}

bool us_roster_follow(struct us_roster *roster, const struct us_record *record,
                      struct us_encoder *out)
{
    if (record->event)
        introduce(roster, US_NO_TASK, record, out);
    return follow(roster, record, out) && !out->failed;
}

void us_roster_free(struct us_roster *roster)
{
    for (size_t i = 0; i < roster->tasks.count; i++)
        unmap(&roster->tasks.items[i]);
    us_vec_free(&roster->tasks);
    us_map_free(&roster->task_by_tid);
}
