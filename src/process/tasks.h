/* The threads of a machine, by id. */
#ifndef US_PROCESS_TASKS_H
#define US_PROCESS_TASKS_H

#include "base/map.h"
#include "process/maps.h"

/* It outlives its EXIT record, since samples can follow that. It is replaced when its id is reused.
 */
struct us_task {
    const char *comm;
    uint32_t pid, tid, life;
    enum { US_TASK_RUNS, US_TASK_EXITED, US_TASK_LONG_DEAD } state;
    uint64_t changed; /* the count of the machine's changes when it last did */
    uint64_t exited;  /* when */
    /* Only in the task whose tid is the pid: */
    struct us_maps *maps;
    struct us_mapping *program;
    uint64_t highest_address;
    uint64_t born;    /* not before this time; zero when it was before the recording */
    bool maps_python; /* the interpreter, or a module for it, going by the file's name */
    bool has_threads; /* scratch */
};

/* A zeroed one is empty. */
struct us_tasks {
    struct us_map numbers;
    US_VEC(struct us_task *) all;
    uint32_t lives;
    size_t exits; /* since the last sweep */
    bool has_fresh_exits;
};

/* Finds or adds a thread; null when memory runs out. It holds until us_tasks_exit(). */
struct us_task *us_tasks_find(struct us_tasks *tasks, uint32_t pid, uint32_t tid);

/* For a new thread under an old id, and for an exec. */
static inline void us_tasks_start_life(struct us_tasks *tasks, struct us_task *task)
{
    task->life = tasks->lives++;
    task->state = US_TASK_RUNS;
}

/* Notes an exit, and now and then drops the tasks that a thousand others have exited after. A
 * process stays while any of its threads does. False when memory runs out. */
bool us_tasks_exit(struct us_tasks *tasks, uint32_t pid, uint32_t tid, uint64_t time,
                   struct us_maps_pool *pool);
/* Empties the address spaces whose threads had all exited by `time`. True if there were any. */
bool us_tasks_unmap_the_dead(struct us_tasks *tasks, uint64_t time, struct us_maps_pool *pool);

void us_task_unmap(struct us_task *process, struct us_maps_pool *pool);
void us_tasks_free(struct us_tasks *tasks);

#endif
