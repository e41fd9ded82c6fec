/* JIT files lie in shared folders under names that pids give, so anyone may have put one there, and
 * any earlier or later process with that pid. */
#ifndef US_OBJECT_JIT_TRUST_H
#define US_OBJECT_JIT_TRUST_H

#include "object/types.h"
#include "sys/file.h"

/* Times are in nanoseconds since 1970; zero is unknown. */
struct us_jit_author {
    uint32_t pid;
    uint32_t owner;
    int64_t born;   /* not before this */
    int64_t seen;   /* when it is known to have been born */
    bool has_ended; /* by `seen`, unless it still runs */
};

struct us_jit_author us_jit_author_of(const struct us_object_key *key, bool live);
/* Null when the file is the process's own. Otherwise why not, to follow "is not used: it ". */
const char *us_jit_objection(struct us_jit_author *author, const struct us_file_facts *file);

#endif
