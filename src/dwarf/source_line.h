#ifndef US_DWARF_SOURCE_LINE_H
#define US_DWARF_SOURCE_LINE_H

#include <stdint.h>

struct us_source_line {
    const char *function; /* mangled where the debug information has that; null when unknown */
    const char *file;     /* null when unknown */
    uint32_t line;
};

enum { US_MAX_INLINE_DEPTH = 256 };

#endif
