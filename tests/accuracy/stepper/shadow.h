/* The calls that a program has really made, worked out from how its PC, SP and link register move.
 * No instruction is decoded and no table is read. */
#ifndef US_TESTS_STEPPER_SHADOW_H
#define US_TESTS_STEPPER_SHADOW_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The machine just before an instruction. */
struct moment {
    uint64_t pc, size, sp;
    uint64_t link;       /* the link register, or the word at SP on x86 */
    uint64_t spare_link; /* riscv's t0 for millicode; MIPS's t7 for the lazy resolver */
};

struct call {
    uint64_t return_address, sp;
    size_t depth;        /* of the caller */
    size_t first_sample; /* taken in the callee */
    /* The first samples of the callee's own last two calls, the latest first. */
    size_t last_calls[2];
    bool moves_sp; /* millicode returns with another SP */
};

enum { MAX_DEPTH = 64, MAX_CALLS = 1024 };

/* One for the main line of the program, and one for each signal that is being handled. */
struct shadow {
    struct moment last;
    size_t depth, made_count;
    struct call open[MAX_DEPTH];
    struct call made[MAX_CALLS]; /* by the functions still running: longjmp goes back to one */
};

/* Accounts for the instruction at shadow->last, now that its outcome is known. `pushed` is what a
 * call takes from SP. Returns whether it was a non-local jump. If so it lowers `samples`, the
 * number taken so far, to leave out those from while the jump was being prepared: they had no
 * defined stack. */
bool shadow_advance(struct shadow *shadow, struct moment now, unsigned pushed, size_t *samples);

void shadow_call(struct shadow *shadow, struct call call);

#endif
