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

/* Zero if it cannot be read. */
#define FIELD(type, base, name)                                                                    \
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

#include "arch/user_state.bpf.h"

static __always_inline bool has_user_side(const struct task_struct *task)
{
    enum { PF_IO_WORKER = 0x10, PF_KTHREAD = 0x200000 };
    return FIELD(uint64_t, task, MEMORY) &&
           !(FIELD(uint32_t, task, FLAGS) & (PF_IO_WORKER | PF_KTHREAD));
}

#endif
