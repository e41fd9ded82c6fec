/* The dynamic symbols by which a runtime is recognised, and through which it describes itself. */
#ifndef US_RUNTIME_EXPORTS_H
#define US_RUNTIME_EXPORTS_H

#include "base/cursor.h"

struct us_export {
    const char *name;
    uint64_t address, size; /* at run time */
    struct us_bytes bytes;  /* as the file has them; empty for a variable that starts as zeros */
};

struct us_exports {
    const struct us_export *items;
    size_t count;
};

/* Null when there is none. A `name` that ends in '*' stands for any that starts so. */
const struct us_export *us_exports_find(const struct us_exports *exports, const char *name);

/* Zero when there is none. */
static inline uint64_t us_exports_address(const struct us_exports *exports, const char *name)
{
    const struct us_export *symbol = us_exports_find(exports, name);
    return symbol ? symbol->address : 0;
}

#endif
