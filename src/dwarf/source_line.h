#ifndef US_DWARF_SOURCE_LINE_H
#define US_DWARF_SOURCE_LINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct us_source_line {
    const char *function; /* mangled where the debug information has that; null when unknown */
    const char *file;     /* null when unknown */
    uint32_t line;
    /* Tells functions of one name apart, but one function may have several. Zero when unknown. */
    uint32_t definition;
};

/* Of the functions at an address, which one is asked about. */
struct us_origin_query {
    size_t level; /* zero is the physical one */
    /* A file's name costs the line tables, which may have to be inflated. */
    bool spares_external_file;
};

/* Where a function is defined. */
struct us_origin {
    const char *file; /* null when unknown */
    uint32_t line;
    bool is_external; /* other units can call it */
};

enum { US_MAX_INLINE_DEPTH = 256 };

#endif
