/* The place where a language runtime adds to a copy of a stack. */
#ifndef US_RECORD_BPF_PROGRAM_RUNTIME_BPF_H
#define US_RECORD_BPF_PROGRAM_RUNTIME_BPF_H

#include "record/bpf/program/kernel.bpf.h"
#include "runtime/cpython/walk.bpf.h"

_Static_assert((int)US_PYTHON_CAPTURE_SIZE <= (int)US_WIRE_RUNTIME, "a capture fits");

/* Set with the first plan. Until then no sample pays for looking one up. */
volatile uint32_t has_plans SEC(".data.has_plans");

/* Writes up to US_WIRE_RUNTIME bytes about the current thread, and returns how many. It runs for
 * every sample, wait and waker. The pipeline finds the bytes in us_sample_fields.runtime. */
static __always_inline uint32_t add_runtime_frames(uint32_t lane, struct task_struct *task,
                                                   uint8_t *room)
{
    const void *memory = memory_of(task);
    if (!has_plans || !memory)
        return 0;
    struct us_plan_key key = {FIELD(uint64_t, memory, CODE_END),
                              FIELD(uint64_t, memory, STACK_START)};
    if (!us_plan_python(lane, &key))
        return 0;
    return us_capture_python(lane, FIELD(uint32_t, task, PROCESS_ID), us_thread_pointer(task),
                             room);
}

#endif
