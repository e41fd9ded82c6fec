/* What the descriptors share to recognise signal trampolines and describe signal frames. */
#ifndef US_ARCH_SIGNAL_H
#define US_ARCH_SIGNAL_H

#include "arch/arch.h"

/* A trampoline's instructions as they lie in memory. */
struct us_trampoline {
    uint8_t bytes[12];
    uint8_t size;
    uint16_t starts; /* bit n: an instruction starts at byte n */
};

/* How many bytes into `trampoline` the position is, or -1 if it is not in one. A task inside the
 * system call has its PC just past the end; that counts unless other code could start there. */
int us_trampoline_position(const struct us_arch *arch, const struct us_trampoline *trampoline,
                           struct us_bytes code, size_t offset);

/* The kinds of frame, where a kernel has two. */
enum { US_SIGNAL_PLAIN, US_SIGNAL_REALTIME };

/* Where the kernel saved the registers: at `offset` from SP, or where the word there points. */
struct us_saved_context {
    int32_t offset;
    bool indirect;
};

/* Start a rule with the PC, then name each saved register, SP included. `at` is the offset within
 * the context; registers that are not named are unknown. */
void us_signal_begin(struct us_rule *rule, const struct us_arch *arch,
                     struct us_saved_context context, unsigned at);
void us_signal_saved(struct us_rule *rule, const struct us_arch *arch,
                     struct us_saved_context context, unsigned reg, unsigned at);

#endif
