/* Each distinct code address, named once. */
#ifndef US_PROFILE_NAMES_H
#define US_PROFILE_NAMES_H

#include "base/map.h"
#include "pipeline/pipeline.h"

/* One logical frame: an inlined call or the physical function. */
struct us_line {
    const char *function; /* demangled unless told not to; null when unknown */
    const char *mangled;
    const char *file; /* null when unknown or not asked for */
    uint32_t line;
};

struct us_location {
    const struct us_mapping *mapping; /* the first in which it was seen; null when unmapped */
    uint64_t site;                    /* the run-time address there, minus one in callers */
    struct us_code_address code;
    uint64_t symbol_offset; /* of `site` in the physical function */
    /* Inlined calls, innermost first, then the physical function: at least one once named. */
    const struct us_line *lines;
    uint32_t line_count;
};

static inline const struct us_line *us_location_physical(const struct us_location *location)
{
    return &location->lines[location->line_count - 1];
}

struct us_names_options {
    bool inlines, lines, demangle;
};

/* The profile's choice of inlined frames and demangling. */
struct us_names_options us_names_wanted(const struct us_pipeline *pipeline, bool lines);

struct us_names;

/* Destroy it before the profile whose frames it has seen. */
struct us_names *us_names_create(struct us_names_options options);
void us_names_destroy(struct us_names *names);

/* The number of a frame's location, counting from zero; US_NONE when memory runs out. */
uint32_t us_names_locate(struct us_names *names, const struct us_frame *frame, uint64_t time);
/* The same for several frames; false when memory runs out. */
bool us_names_locate_all(struct us_names *names, const struct us_frame *frames, size_t count,
                         uint64_t time, uint32_t *numbers);
/* Starts loading what locating these frames will need. */
void us_names_prefetch(const struct us_names *names, const struct us_frame *frames, size_t count);
/* Names every location that has no name yet, on up to `jobs` threads. False without memory. */
bool us_names_resolve(struct us_names *names, unsigned jobs);
/* Locates and names one frame; null when memory runs out. Holds until the next is located. */
const struct us_location *us_names_frame(struct us_names *names, const struct us_frame *frame,
                                         uint64_t time);
/* All locations, by number. Holds until the next is located. */
const struct us_location *us_names_locations(const struct us_names *names, size_t *count);

#endif
