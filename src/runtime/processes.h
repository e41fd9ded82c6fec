/* The running processes that have a language runtime, as they come and go. */
#ifndef US_RUNTIME_PROCESSES_H
#define US_RUNTIME_PROCESSES_H

#include "runtime/known_files.h"
#include "runtime/plan_key.h"

struct us_runtime_process {
    uint32_t pid, last_tid;
    struct us_detected found;
    struct us_remote remote;
    struct us_notebook notebook;
    struct us_plan_key plan_key; /* zeros unless BPF has its plan */
    uint64_t planned_at, swept_at;
    int memory; /* a descriptor; below zero until it is needed */
    bool is_forbidden, leader_exited;
};

/* Zeroed, but for the first two fields. */
struct us_runtime_processes {
    /* Hands a process's capture plan to BPF, or with an empty one takes it back. May be null. */
    void (*set_plan)(void *context, struct us_plan_key key, struct us_bytes plan);
    void *context;

    US_VEC(struct us_runtime_process *) by_pid;
    struct us_known_files files;
    struct us_remote_cache *cache;
    uint64_t arrivals;
    size_t exited;
};

/* These return false when memory runs out. */
bool us_runtime_processes_map(struct us_runtime_processes *processes,
                              const struct us_mapped_file *mapped);
bool us_runtime_processes_fork(struct us_runtime_processes *processes, uint32_t parent,
                               uint32_t child);

void us_runtime_processes_exec(struct us_runtime_processes *processes, uint32_t pid);
/* Of the first thread, which the others may outlive. */
void us_runtime_processes_exit(struct us_runtime_processes *processes, uint32_t pid);
/* Forgets the processes that ended long enough ago for their last samples to have come. */
void us_runtime_processes_sweep(struct us_runtime_processes *processes, uint64_t now);
void us_runtime_processes_free(struct us_runtime_processes *processes);

/* Null for a process without a runtime. */
struct us_runtime_process *us_runtime_process(const struct us_runtime_processes *processes,
                                              uint32_t pid);
/* For a process whose sample came without a capture: it may have been in the middle of its exec. */
void us_runtime_process_renew_plan(struct us_runtime_processes *processes,
                                   struct us_runtime_process *process);
/* Before each sample is read. What the last one's frames point to may be freed. */
void us_runtime_process_begin(struct us_runtime_process *process, uint32_t tid,
                              uint64_t sample_time, uint64_t now);

#endif
