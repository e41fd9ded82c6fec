#ifndef US_DWARF_SOURCE_LINE_H
#define US_DWARF_SOURCE_LINE_H

#include <stdbool.h>
#include <stdint.h>

struct us_source_line {
    const char *function; /* mangled where the debug information has that; null when unknown */
    const char *file;     /* null when unknown */
    uint32_t line;
    /* Tells functions of one name apart, but one function may have several. Zero when unknown. */
    uint32_t definition;
};

/* Where a function is defined. */
struct us_origin {
    const char *file; /* null when unknown */
    uint32_t line;
    bool is_external; /* other units can call it */
};

enum { US_MAX_INLINE_DEPTH = 256 };

#endif
