/* Registers, memory and modules in; addresses and a reason out. */
#ifndef US_UNWIND_WALK_H
#define US_UNWIND_WALK_H

#include "unwind/stack.h"

/* Holds the rule cache. One for each thread; it must not outlive the modules that it has seen. */
struct us_unwinder;
struct us_unwinder *us_unwinder_create(void);
void us_unwinder_destroy(struct us_unwinder *unwinder);

/* Walks from regs->pc, which becomes the first frame, exact and via US_VIA_SAMPLE. */
void us_unwind(struct us_unwinder *unwinder, const struct us_snapshot *snapshot,
               struct us_stack *stack);

#endif
