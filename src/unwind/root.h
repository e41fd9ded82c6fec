/* Evidence that a frame is the entry of a process, a thread or a fiber. */
#ifndef US_UNWIND_ROOT_H
#define US_UNWIND_ROOT_H

#include "unwind/sources.h"

/* Each is a root in all the cases that those before it are. */
enum us_root {
    US_ROOT_NO,
    /* The C library's start function, which some entry points reach by a jump, or the first code
     * of a fiber. It is a root when its return address is zero. */
    US_ROOT_IF_UNCALLED,
    /* The C library's function that calls main or a thread's routine. Only the library's entry code
     * lies beyond it, so it is a root for a recorded chain that cannot go on. */
    US_ROOT_OF_CHAIN,
    /* Code that an entry point or a new thread runs, but that may have a caller too. It is a root
     * when its rule leads nowhere. */
    US_ROOT_IF_STUCK,
    US_ROOT_YES,
    US_ROOT_PLANTED, /* a root whose address a runtime puts on new stacks, with no call before it */
};

/* `rule` is the site's, or null when it has none. */
enum us_root us_root_evidence(struct us_module *module, struct us_site site,
                              const struct us_rule *rule);

/* Whether the arguments that the kernel gives a new process lie just above `sp`. */
bool us_is_initial_stack(const struct us_arch *arch, const struct us_memory *memory, uint64_t sp);

#endif
