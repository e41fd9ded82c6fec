/* Python's frames are captured when a thread stops running, and one that was asleep before the
 * recording has not stopped since. They stand still for as long as it sleeps, and are read here. */
#ifndef US_RECORD_SLEEPING_RUNTIME_H
#define US_RECORD_SLEEPING_RUNTIME_H

#include "runtime/processes.h"

/* Zeroed to begin with. It remembers one process, as threads come by process. */
struct us_sleeping_runtime {
    struct us_runtime_processes processes;
    uint32_t pid;
    uint8_t *capture;
};

/* How often the thread has left a CPU. */
uint64_t us_count_switches(uint32_t tid);

/* Gives an empty capture if the process needs none, or the thread has run since it had so many
 * `switches`. It holds until the next. False when memory runs out. */
bool us_capture_sleeper(struct us_sleeping_runtime *sleeping, uint32_t pid, uint32_t tid,
                        uint64_t thread_pointer, uint64_t switches, struct us_bytes *capture);
void us_sleeping_runtime_free(struct us_sleeping_runtime *sleeping);

#endif
