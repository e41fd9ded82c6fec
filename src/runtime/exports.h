/* The dynamic symbols by which a runtime is recognised, and through which it describes itself. */
#ifndef US_RUNTIME_EXPORTS_H
#define US_RUNTIME_EXPORTS_H

#include "elf/elf.h"

struct us_export {
    const char *name;
    uint64_t address, size; /* at run time */
    struct us_bytes bytes;  /* as the file has them; empty for a variable that starts as zeros */
};

struct us_exports {
    const struct us_export *items;
    size_t count;
    const struct us_elf *binary; /* may be null */
    uint64_t bias;
};

/* Null when there is none. A `name` that ends in '*' stands for any that starts so. */
const struct us_export *us_exports_find(const struct us_exports *exports, const char *name);

/* What the file has from a run-time address to the end of its segment; may be empty. */
struct us_bytes us_exports_bytes_at(const struct us_exports *exports, uint64_t address);
/* The same from where `pattern` first stands among the binary's constants. */
struct us_bytes us_exports_search(const struct us_exports *exports, struct us_bytes pattern);

/* Zero when there is none. */
static inline uint64_t us_exports_address(const struct us_exports *exports, const char *name)
{
    const struct us_export *symbol = us_exports_find(exports, name);
    return symbol ? symbol->address : 0;
}

#endif
