/* How BPF finds the plan for a process; both sides are compiled with this file. */
#ifndef US_RUNTIME_PLAN_KEY_H
#define US_RUNTIME_PLAN_KEY_H

#include <stdint.h>

/* An exec chooses these at random, and a fork keeps them. So unlike a process id, they mean the
 * same in every namespace, and serve a forked worker from its first instruction. */
struct us_plan_key {
    uint64_t code_end, stack_start;
};

#endif
