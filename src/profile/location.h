/* A place in code, and what it is called. */
#ifndef US_PROFILE_LOCATION_H
#define US_PROFILE_LOCATION_H

#include "object/object.h"

/* The code of one binary, in however many processes it was mapped. */
struct us_binary {
    const char *name;         /* the `dso` of every output; equal names share one address */
    struct us_object *object; /* null when nothing could describe the code */
    bool has_names;           /* `object` is the right binary, so its symbols apply */
    bool generated;
    /* Of the earliest of its mappings that has a sample. */
    uint64_t start, end, file_offset;
    uint64_t bias; /* run-time address minus link-time address */
    uint64_t mapping_serial;
};

/* One logical frame: an inlined call or the physical function. */
struct us_line {
    const char *function; /* demangled unless told not to; null when unknown */
    const char *mangled;
    const char *file; /* null when unknown or not asked for */
    uint32_t line;
};

struct us_location {
    const struct us_binary *binary; /* null when unmapped */
    struct us_code_address code;
    uint64_t symbol_offset; /* of the address in the physical function */
    /* Inlined calls, innermost first, then the physical function: at least one once named. */
    const struct us_line *lines;
    uint32_t line_count;
    bool callee_skipped; /* as in us_frame */
};

static inline const struct us_line *us_location_physical(const struct us_location *location)
{
    return &location->lines[location->line_count - 1];
}

/* The run-time address in the mapping that stands for the binary; minus one in callers. */
static inline uint64_t us_location_site(const struct us_location *location)
{
    return location->code.address + (location->binary ? location->binary->bias : 0);
}

#endif
