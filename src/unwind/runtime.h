/* The few functions of C libraries, Boost and Go's runtime that we must know by name, since they do
 * what no table can say. */
#ifndef US_UNWIND_RUNTIME_H
#define US_UNWIND_RUNTIME_H

#include "unwind/module.h"

enum us_role {
    US_ROLE_NONE,
    US_ROLE_ENTRY,          /* the first code of a process */
    US_ROLE_STARTS_MAIN,    /* what that calls, or jumps to */
    US_ROLE_STARTS_THREAD,  /* of Go's runtime */
    US_ROLE_ENDS_GOROUTINE, /* planted on each goroutine's stack as its first return address */
    US_ROLE_SWITCHES_STACK, /* makes its calls on another stack than its caller's */
    US_ROLE_PREEMPTS,       /* entered as if called, from any instruction */
    US_ROLE_FINISHES,     /* what a C library calls once main or a thread's routine has returned */
    US_ROLE_SETS_CONTEXT, /* what it calls once a fiber's has */
    US_ROLE_MAKES_FIBERS, /* holds the code to which a fiber's routine returns */
};

/* Calls the module's function_at hook. */
enum us_role us_role_at(const struct us_module *module, uint64_t address);

#endif
