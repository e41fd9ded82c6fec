/* For BPF programs: where each kernel keeps a thread's user registers. One object serves them all,
 * as the recorder says which of the fields in arch/kernel_fields.h exist. The file that includes
 * this defines HAS_FIELD(), FIELD(), OPAQUE() and kernel_word(). */
#ifndef US_ARCH_USER_STATE_BPF_H
#define US_ARCH_USER_STATE_BPF_H

#include <linux/perf_event.h>

struct us_user_stack {
    uint64_t pointer;
    uint64_t red_zone; /* bytes below it that a function may use, and no signal overwrites */
};

/* Words of the saved registers. */
enum { US_X86_64_CS = 17, US_X86_64_SP = 19, US_X86_64_WORDS = 21, US_X86_64_RED_ZONE = 128 };
enum { US_POWERPC_SP = 1, US_POWERPC_TP = 13 };
enum { US_ARM64_LR = 30, US_ARM64_SP, US_ARM64_PC, US_ARM64_PSTATE };
enum { US_ARM_SP = 13, US_ARM_LR, US_ARM_PC };
enum { US_RISCV_SP = 2, US_RISCV_TP = 4 };
enum { US_LOONGARCH_TP = 2, US_LOONGARCH_SP, US_LOONGARCH_PC = 33 };
enum { US_ARM64_AARCH32_STATE = 0x10, US_POWERPC_TP_BIAS = 0x7000 };

static __always_inline bool us_on_x86_64(void)
{
    return HAS_FIELD(X86_64_THREAD_POINTER);
}

static __always_inline bool us_on_arm64(void)
{
    return HAS_FIELD(ARM64_THREAD_POINTER);
}

static __always_inline uint64_t us_saved_register(void *task, unsigned word)
{
    return kernel_word((uint64_t *)bpf_task_pt_regs(task) + word);
}

static __always_inline struct us_user_stack us_user_stack(void *task)
{
    if (us_on_x86_64())
        return (struct us_user_stack){us_saved_register(task, US_X86_64_SP), US_X86_64_RED_ZONE};
    if (HAS_FIELD(RISCV_ONLY))
        return (struct us_user_stack){us_saved_register(task, US_RISCV_SP), 0};
    if (HAS_FIELD(LOONGARCH_ONLY))
        return (struct us_user_stack){us_saved_register(task, US_LOONGARCH_SP), 0};
    if (!us_on_arm64())
        return (struct us_user_stack){us_saved_register(task, US_POWERPC_SP), 512};
    if (us_saved_register(task, US_ARM64_PSTATE) & US_ARM64_AARCH32_STATE)
        return (struct us_user_stack){(uint32_t)us_saved_register(task, US_ARM_SP), 0};
    return (struct us_user_stack){us_saved_register(task, US_ARM64_SP), 0};
}

/* Where the C library keeps the thread's own data. */
static __always_inline uint64_t us_thread_pointer(void *task)
{
    if (us_on_x86_64())
        return FIELD(uint64_t, task, X86_64_THREAD_POINTER);
    if (us_on_arm64())
        return FIELD(uint64_t, task, ARM64_THREAD_POINTER);
    if (HAS_FIELD(RISCV_ONLY))
        return us_saved_register(task, US_RISCV_TP);
    if (HAS_FIELD(LOONGARCH_ONLY))
        return us_saved_register(task, US_LOONGARCH_TP);
    return us_saved_register(task, US_POWERPC_TP) - US_POWERPC_TP_BIAS;
}

/* From ptrace's layout to perf's. Returns their ABI. */
static __always_inline uint32_t us_renumber_x86_64(const volatile uint64_t *from, uint64_t *to)
{
    enum { R15, R14, R13, R12, BP, BX, R11, R10, R9, R8, AX, CX, DX, SI, DI, IP = 16, CS };
    enum { FLAGS = CS + 1, SP, SS, USER32_CS = 0x23 };
    uint64_t code_segment = from[CS];
    *to++ = from[AX], *to++ = from[BX], *to++ = from[CX], *to++ = from[DX];
    *to++ = from[SI], *to++ = from[DI], *to++ = from[BP], *to++ = from[SP];
    *to++ = from[IP], *to++ = from[FLAGS], *to++ = code_segment, *to++ = from[SS];
    to += 4; /* the data segments */
    *to++ = from[R8], *to++ = from[R9], *to++ = from[R10], *to++ = from[R11];
    *to++ = from[R12], *to++ = from[R13], *to++ = from[R14], *to++ = from[R15];
    return (uint16_t)code_segment == USER32_CS ? PERF_SAMPLE_REGS_ABI_32 : PERF_SAMPLE_REGS_ABI_64;
}

/* Fills 48 registers by perf's numbers, and returns their ABI. The saved registers open with
 * ptrace's layout, which only on x86 is not perf's. */
static __always_inline uint32_t us_user_registers(void *task, uint64_t *registers)
{
    const void *saved = (void *)bpf_task_pt_regs(task);
    if (us_on_x86_64()) {
        enum { SPARE = 24 };
        if (bpf_probe_read_kernel(registers + SPARE, US_X86_64_WORDS * 8, saved))
            return PERF_SAMPLE_REGS_ABI_NONE;
        uint32_t abi = us_renumber_x86_64(registers + SPARE, registers);
        OPAQUE(abi); /* or its loads are merged with those from a context, which the verifier
                        refuses */
        return abi;
    }
    if (us_on_arm64()) {
        if (bpf_probe_read_kernel(registers, (US_ARM64_PSTATE + 1) * 8, saved))
            return PERF_SAMPLE_REGS_ABI_NONE;
        if (!(registers[US_ARM64_PSTATE] & US_ARM64_AARCH32_STATE))
            return PERF_SAMPLE_REGS_ABI_64;
        /* perf gives these three under both of their numbers. */
        registers[US_ARM_PC] = registers[US_ARM64_PC];
        registers[US_ARM64_SP] = registers[US_ARM_SP];
        registers[US_ARM64_LR] = registers[US_ARM_LR];
        return PERF_SAMPLE_REGS_ABI_32;
    }
    if (HAS_FIELD(RISCV_ONLY) || HAS_FIELD(LOONGARCH_ONLY)) {
        if (bpf_probe_read_kernel(registers, (US_LOONGARCH_PC + 1) * 8, saved))
            return PERF_SAMPLE_REGS_ABI_NONE;
        if (HAS_FIELD(LOONGARCH_ONLY))
            registers[0] = registers[US_LOONGARCH_PC];
        return PERF_SAMPLE_REGS_ABI_64;
    }
    enum { MSR = 33, MSR_64_BIT = 63, COUNT = 43 };
    if (bpf_probe_read_kernel(registers, COUNT * 8, saved))
        return PERF_SAMPLE_REGS_ABI_NONE;
    return registers[MSR] >> MSR_64_BIT ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32;
}

/* The rest is for kernels with US_FIELD_OF_OWN_SAMPLES. The context of a sample's program holds the
 * interrupted registers, and then the period. */

enum { US_OWN_SAMPLE_FP = 6, US_OWN_SAMPLE_SP, US_OWN_SAMPLE_PC }; /* perf's numbers */
/* The two words that a frame pointer points at. */
enum { US_OWN_FRAME_NEXT, US_OWN_FRAME_RETURN_ADDRESS };
enum { US_OWN_USER_ADDRESS_BITS = 56 };

static __always_inline uint64_t us_sampled_period(const volatile uint64_t *context)
{
    return context[US_X86_64_WORDS];
}

static __always_inline bool us_interrupted_user_code(const volatile uint64_t *context)
{
    return context[US_X86_64_CS] & 3;
}

/* As us_user_registers(). There are none when an NMI finds the kernel still on the user's stack, or
 * pushing them. */
static __always_inline uint32_t us_sampled_registers(const volatile uint64_t *context, void *task,
                                                     uint64_t *registers)
{
    if (us_interrupted_user_code(context))
        return us_renumber_x86_64(context, registers);
    uint64_t sp = context[US_X86_64_SP];
    const uint64_t *first = (void *)bpf_task_pt_regs(task), *end = first + US_X86_64_WORDS;
    OPAQUE(end);
    bool are_saved = (int64_t)sp < 0 && (sp <= (uint64_t)first || sp > (uint64_t)end);
    return are_saved ? us_user_registers(task, registers) : PERF_SAMPLE_REGS_ABI_NONE;
}

static __always_inline struct us_user_stack us_sampled_stack(const uint64_t *registers)
{
    return (struct us_user_stack){registers[US_OWN_SAMPLE_SP], US_X86_64_RED_ZONE};
}

#endif
