#include "process/tasks.h"

enum { FEWEST_EXITS_FOR_A_SWEEP = 1000 };

struct us_task *us_tasks_find(struct us_tasks *tasks, uint32_t pid, uint32_t tid)
{
    uint32_t *number = us_map_at(&tasks->numbers, tid, 0);
    if (!number)
        return NULL;
    if (*number == US_NONE) {
        struct us_task *task = malloc(sizeof *task);
        if (!task || !us_vec_push(&tasks->all, task)) {
            free(task);
            return NULL;
        }
        *task = (struct us_task){.comm = tid ? NULL : "swapper", .pid = pid, .tid = tid};
        us_tasks_start_life(tasks, task);
        *number = (uint32_t)(tasks->all.count - 1);
    }
    return tasks->all.items[*number];
}

void us_task_unmap(struct us_task *process, struct us_maps_pool *pool)
{
    us_maps_release(pool, process->maps);
    us_mapping_release(pool, process->program);
    process->maps = NULL;
    process->program = NULL;
    process->highest_address = 0;
    process->maps_python = false;
}

static void spare_processes_with_threads(struct us_tasks *tasks)
{
    for (size_t i = 0; i < tasks->all.count; i++) {
        const struct us_task *thread = tasks->all.items[i];
        uint32_t leader = us_map_get(&tasks->numbers, thread->pid, 0);
        if (thread->state != US_TASK_LONG_DEAD && leader != US_NONE &&
            tasks->all.items[leader]->state == US_TASK_LONG_DEAD)
            tasks->all.items[leader]->state = US_TASK_EXITED;
    }
}

static bool sweep(struct us_tasks *tasks, struct us_maps_pool *pool)
{
    spare_processes_with_threads(tasks);
    us_map_free(&tasks->numbers);
    size_t kept = 0;
    bool numbered = true;
    for (size_t i = 0; i < tasks->all.count; i++) {
        struct us_task *task = tasks->all.items[i];
        if (task->state == US_TASK_LONG_DEAD) {
            us_task_unmap(task, pool);
            free(task);
            continue;
        }
        if (task->state == US_TASK_EXITED)
            task->state = US_TASK_LONG_DEAD;
        uint32_t *number = us_map_at(&tasks->numbers, task->tid, 0);
        if (number)
            *number = (uint32_t)kept;
        numbered &= number != NULL;
        tasks->all.items[kept++] = task;
    }
    tasks->all.count = kept;
    tasks->exits = 0;
    return numbered;
}

bool us_tasks_exit(struct us_tasks *tasks, uint32_t pid, uint32_t tid, uint64_t time,
                   struct us_maps_pool *pool)
{
    struct us_task *task = us_tasks_find(tasks, pid, tid);
    if (!task)
        return false;
    task->state = US_TASK_EXITED;
    task->exited = time;
    tasks->exits++;
    tasks->has_fresh_exits = true;
    return tasks->exits < FEWEST_EXITS_FOR_A_SWEEP || tasks->exits < tasks->all.count / 4 ||
           sweep(tasks, pool);
}

bool us_tasks_unmap_the_dead(struct us_tasks *tasks, uint64_t time, struct us_maps_pool *pool)
{
    if (!tasks->has_fresh_exits)
        return false;
    tasks->has_fresh_exits = false;
    for (size_t i = 0; i < tasks->all.count; i++) {
        const struct us_task *thread = tasks->all.items[i];
        bool runs = thread->state == US_TASK_RUNS, is_fresh = !runs && thread->exited > time;
        uint32_t leader = runs || is_fresh ? us_map_get(&tasks->numbers, thread->pid, 0) : US_NONE;
        if (leader != US_NONE)
            tasks->all.items[leader]->has_threads = true;
        tasks->has_fresh_exits |= is_fresh;
    }
    bool any = false;
    for (size_t i = 0; i < tasks->all.count; i++) {
        struct us_task *process = tasks->all.items[i];
        if (process->maps && !process->has_threads && process->state != US_TASK_RUNS) {
            us_task_unmap(process, pool);
            any = true;
        }
        process->has_threads = false;
    }
    return any;
}

void us_tasks_free(struct us_tasks *tasks)
{
    for (size_t i = 0; i < tasks->all.count; i++)
        free(tasks->all.items[i]);
    us_vec_free(&tasks->all);
    us_map_free(&tasks->numbers);
}
