/* Evidence that a frame is the entry of a process or of a thread. */
#ifndef US_UNWIND_ROOT_H
#define US_UNWIND_ROOT_H

#include "unwind/sources.h"

enum us_root {
    US_ROOT_NO,
    /* The C library's start function, which some entry points reach by a jump. It is a root when
     * its return address is zero. */
    US_ROOT_IF_UNCALLED,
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
