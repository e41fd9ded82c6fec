/* Loading is lazy and has no caller to fail to, so what goes wrong is collected here. */
#ifndef US_OBJECT_TROUBLE_H
#define US_OBJECT_TROUBLE_H

#include "base/error.h"

#include <stdatomic.h>

struct us_trouble {
    struct us_warnings warnings;
    atomic_bool out_of_memory;
};

/* Returns false, for `return us_no_memory(trouble)`. */
static inline bool us_no_memory(struct us_trouble *trouble)
{
    atomic_store(&trouble->out_of_memory, true);
    return false;
}

#endif
