/* Applies one rule to a frame, and judges the caller that comes out. */
#ifndef US_UNWIND_APPLY_H
#define US_UNWIND_APPLY_H

#include "unwind/activation.h"

enum us_outcome {
    /* With these three, the caller's position is filled in. */
    US_OUTCOME_CHECKED,  /* the stack moved the right way, to code that follows a call */
    US_OUTCOME_NO_CALL,  /* the address is mapped, but no call precedes it */
    US_OUTCOME_UNMAPPED, /* nothing executable is known to be there */

    US_OUTCOME_ZERO,      /* the return address is zero; the caller's floor is set */
    US_OUTCOME_TRUNCATED, /* needs stack that the dump does not reach */
    US_OUTCOME_REGISTER,  /* needs a register that is lost, or was saved below SP */
    US_OUTCOME_NONSENSE,
};

struct us_attempt {
    enum us_outcome outcome;
    uint64_t dump_needed; /* with US_OUTCOME_TRUNCATED; zero when no size would do */
};

/* False for a value that is surely a count, a flag or a pointer into this stack. */
static inline bool us_could_be_code(const struct us_snapshot *snapshot, uint64_t value)
{
    enum { LOWEST_MAPPING = 4096, NEARBY = 4096 };
    return value >= LOWEST_MAPPING &&
           value - snapshot->stack.address + NEARBY > snapshot->stack.bytes.size + 2 * NEARBY;
}

struct us_attempt us_apply(struct us_walk *walk, const struct us_rule *rule,
                           const struct us_activation *callee, struct us_activation *caller);

#endif
