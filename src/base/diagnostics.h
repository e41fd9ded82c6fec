/* Loading is lazy and has no caller to fail to, so what goes wrong is collected here. */
#ifndef US_BASE_DIAGNOSTICS_H
#define US_BASE_DIAGNOSTICS_H

#include "base/error.h"

#include <stdatomic.h>

struct us_diagnostics {
    struct us_warnings warnings;
    atomic_bool out_of_memory;
};

/* Returns false, for `return us_no_memory(diagnostics)`. */
static inline bool us_no_memory(struct us_diagnostics *diagnostics)
{
    atomic_store(&diagnostics->out_of_memory, true);
    return false;
}

#endif
