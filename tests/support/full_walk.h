/* A walk of full steps alone, which the fast walk must agree with. */
#ifndef US_TESTS_FULL_WALK_H
#define US_TESTS_FULL_WALK_H

#include "unwind/lookahead.h"
#include "unwind/unwinder.h"
#include "unwind/walk.h"

static inline void test_full_walk(struct us_unwinder *unwinder, const struct us_snapshot *snapshot,
                                  struct us_stack *stack)
{
    struct us_walk walk = {.cache = &unwinder->cache, .snapshot = snapshot};
    struct us_activation callee, caller;
    us_walk_start(&walk, &callee);
    for (stack->count = 0;; callee = caller) {
        stack->frames[stack->count++] = callee.frame;
        bool has_caller = us_find_caller(&walk, &callee, &caller);
        stack->end = has_caller ? US_END_DEPTH_LIMIT : walk.end;
        if (!has_caller || stack->count == stack->capacity)
            break;
    }
    stack->dump_needed = stack->end == US_END_STACK_TRUNCATED ? walk.dump_needed : 0;
}

#endif
