/* Completes a walk from the kernel's chain of the same sample. The kernel reads the task's memory
 * itself, so it gets past the end of the dump, and on to other stacks. */
#ifndef US_UNWIND_CHAIN_JOIN_H
#define US_UNWIND_CHAIN_JOIN_H

#include "unwind/chain/chain.h"

/* `stack` is what us_unwind made of `snapshot`, short of a root. It changes only where there is
 * proof of the place at which the chain takes over. Its frames must have room for twice its
 * capacity. */
void us_join_chain(struct us_unwinder *unwinder, const struct us_snapshot *snapshot,
                   const struct us_chain *chain, struct us_stack *stack);

#endif
