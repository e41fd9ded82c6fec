/* The place where a language runtime adds to a copy of a stack. */
#ifndef US_RECORD_BPF_PROGRAM_RUNTIME_BPF_H
#define US_RECORD_BPF_PROGRAM_RUNTIME_BPF_H

#include "record/bpf/program/kernel.bpf.h"

/* Writes up to US_WIRE_RUNTIME bytes about the current thread, and returns how many. It runs for
 * every sample, wait and waker. The pipeline finds the bytes in us_sample_fields.runtime. */
static __always_inline uint32_t add_runtime_frames(struct task_struct *task, uint8_t *room)
{
    return 0;
}

#endif
