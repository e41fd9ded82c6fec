/* An index over the text of /proc/kallsyms or System.map. Names stay in the text until asked for.
 */
#ifndef US_OBJECT_KERNEL_KALLSYMS_H
#define US_OBJECT_KERNEL_KALLSYMS_H

#include "base/ranges.h"
#include "base/strings.h"
#include "base/text_lines.h"

/* A zeroed index is empty. */
struct us_kallsyms {
    struct us_bytes text;
    us_ranges ranges; /* an item is the offset of a line's type letter */
    size_t hidden;    /* lines whose address is zero */
    size_t unreadable;
};

struct us_kallsyms_entry {
    uint64_t address;
    struct us_text name;
    struct us_text module; /* without the brackets; empty for the kernel itself */
    bool is_code;
};

enum { US_MAX_KALLSYMS = 256 << 20 };

/* Borrows `text`, of at most that size. False when memory runs out. */
bool us_kallsyms_load(struct us_kallsyms *kallsyms, struct us_bytes text);
void us_kallsyms_free(struct us_kallsyms *kallsyms);

/* The symbol that holds `address`; of several at one address the last, as in perf. */
bool us_kallsyms_find(const struct us_kallsyms *kallsyms, uint64_t address,
                      struct us_kallsyms_entry *entry);
/* These search linearly, for a symbol of the kernel itself and for a module's first function. */
bool us_kallsyms_address(const struct us_kallsyms *kallsyms, const char *name, uint64_t *address);
bool us_kallsyms_module_start(const struct us_kallsyms *kallsyms, const char *module,
                              uint64_t *address);

static inline bool us_text_is(struct us_text text, const char *string)
{
    size_t length = (size_t)(text.end - text.at);
    return length == strlen(string) && !memcmp(text.at, string, length);
}

#endif
