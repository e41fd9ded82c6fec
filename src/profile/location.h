/* A place in code, and what it is called. */
#ifndef US_PROFILE_LOCATION_H
#define US_PROFILE_LOCATION_H

#include "object/object.h"
#include "runtime/language.h"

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

/* What views call a function; see profile/labels.h. */
struct us_label {
    const char *text;
    const char *name;    /* without what was added to tell it from others */
    const char *aliases; /* every other name that it has, each after a newline */
};

/* One logical frame: an inlined call or the physical function. */
struct us_line {
    const char *function; /* as perf shows it: demangled unless told not to; null when unknown */
    const char *mangled;
    const char *file; /* null when unknown or not asked for */
    uint32_t line;
    uint32_t definition;          /* as in us_source_line */
    const struct us_label *label; /* only in a finished tally */
};

struct us_location {
    const struct us_binary *binary; /* null when unmapped */
    /* Null for machine code. Otherwise the binary stands for the language, and the address is a
     * hash. */
    const struct us_runtime_function *interpreted;
    struct us_code_address code;
    uint64_t symbol_offset; /* of the address in the physical function */
    /* Inlined calls, innermost first, then the physical function: at least one once named. */
    struct us_line *lines;
    uint32_t line_count;
    bool has_start; /* `symbol_offset` is known, even if the function has no name */
    bool stands_in; /* as in us_frame */
};

static inline const struct us_line *us_location_physical(const struct us_location *location)
{
    return &location->lines[location->line_count - 1];
}

/* Where the physical function starts, if that is known. */
static inline uint64_t us_location_start(const struct us_location *location)
{
    return location->code.address - location->symbol_offset;
}

/* The run-time address in the mapping that stands for the binary; minus one in callers. */
static inline uint64_t us_location_site(const struct us_location *location)
{
    return location->code.address + (location->binary ? location->binary->bias : 0);
}

#endif
