/* Reads the kernel's structures, at the offsets that the recorder has looked up. */
#ifndef US_RECORD_BPF_PROGRAM_KERNEL_BPF_H
#define US_RECORD_BPF_PROGRAM_KERNEL_BPF_H

#include "record/bpf/wire.h"

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

const volatile struct us_wire_settings settings SEC(".rodata.settings");

/* Hides what the compiler knows of a value, so that it keeps the check that the verifier needs. */
#define OPAQUE(variable) __asm__ volatile("" : "+r"(variable))

#define HAS_FIELD(name) (settings.fields[US_FIELD_##name] != US_FIELD_ABSENT)

/* Of a structure whose type the verifier knows. A load is far cheaper than a call of a helper. */
#define FIELD(type, base, name)                                                                    \
    (*(const volatile type *)((const char *)(base) + settings.fields[US_FIELD_##name]))

/* Of any other. Zero if it cannot be read. */
#define PROBED_FIELD(type, base, name)                                                             \
    ({                                                                                             \
        type value;                                                                                \
        bpf_probe_read_kernel(&value, sizeof value,                                                \
                              (const char *)(base) + settings.fields[US_FIELD_##name]);            \
        value;                                                                                     \
    })

static __always_inline uint64_t kernel_word(const void *address)
{
    uint64_t word;
    bpf_probe_read_kernel(&word, sizeof word, address);
    return word;
}

static __always_inline uint32_t frames_in(long bytes)
{
    return bytes > 0 ? (uint32_t)bytes / 8 : 0;
}

#include "arch/user_state.bpf.h"

/* Null if it has none. The verifier wants the test before any offset is added. */
static __always_inline const void *memory_of(const struct task_struct *task)
{
    const void *memory = (const void *)FIELD(uint64_t, task, MEMORY);
    OPAQUE(memory);
    return memory;
}

static __always_inline bool has_user_side(const struct task_struct *task)
{
    enum { PF_IO_WORKER = 0x10, PF_KTHREAD = 0x200000 };
    return memory_of(task) && !(FIELD(uint32_t, task, FLAGS) & (PF_IO_WORKER | PF_KTHREAD));
}

#endif
