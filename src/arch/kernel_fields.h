/* For the BPF collector: a field of the kernel's that only one CPU has, for each CPU that it
 * serves. See arch/user_state.bpf.h. */
#ifndef US_ARCH_KERNEL_FIELDS_H
#define US_ARCH_KERNEL_FIELDS_H

#define US_CPU_FIELDS(X)                                                                           \
    X(X86_64_THREAD_POINTER, "task_struct.thread.fsbase")                                          \
    X(ARM64_THREAD_POINTER, "task_struct.thread.uw.tp_value")                                      \
    X(POWERPC64_ONLY, "pt_regs.softe")                                                             \
    X(RISCV_ONLY, "pt_regs.epc")                                                                   \
    X(LOONGARCH_ONLY, "pt_regs.csr_era")

/* Where the collector can write a whole sample in the kernel's stead. */
#define US_FIELD_OF_OWN_SAMPLES US_FIELD_X86_64_THREAD_POINTER

#define US_SERVED_CPUS "x86-64, arm64, ppc64, riscv64 and LoongArch"

#endif
