/* Repairs the user part of a call chain that the kernel recorded. */
#ifndef US_UNWIND_CHAIN_CHAIN_H
#define US_UNWIND_CHAIN_CHAIN_H

#include "unwind/walk.h"

struct us_chain {
    /* Everything after the first USER marker, later markers included. May be empty. */
    struct us_words entries;
    uint64_t user_ip;    /* the sample's IP if it was taken in user mode, else zero */
    bool has_pc;         /* the snapshot's regs->pc is meaningful */
    bool at_depth_limit; /* the kernel stopped at its limit */
};

/* snapshot->regs is never null, but may know nothing; the dump may be empty or a few words. The
 * first frame is the user PC whenever anything holds it. */
void us_repair_chain(struct us_unwinder *unwinder, const struct us_snapshot *snapshot,
                     const struct us_chain *chain, struct us_stack *stack);

/* Adds the chain's entries from `first` on to a stack that a walk has begun, and sets its end. That
 * entry must be from the first frame record at or above the stack's last frame. */
void us_append_chain(struct us_unwinder *unwinder, const struct us_snapshot *snapshot,
                     const struct us_chain *chain, uint32_t first, struct us_stack *stack);

/* Sets `callee_skipped` in a repaired chain that was stored without it. */
void us_mark_skipped_callers(struct us_unwinder *unwinder, const struct us_arch *arch,
                             struct us_stack *stack);

#endif
