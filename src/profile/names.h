/* Names a location. */
#ifndef US_PROFILE_NAMES_H
#define US_PROFILE_NAMES_H

#include "base/strings.h"
#include "pipeline/pipeline.h"
#include "profile/location.h"

#define US_MISSING_CALLER_LABEL "[missing caller]"

struct us_names_options {
    bool inlines, lines, demangle;
    bool bounds;                    /* find where functions without a symbol start */
    struct us_functions *functions; /* of language runtimes */
    bool interpreter_frames;        /* are not folded away */
};

/* The pipeline's choice of inlined frames and demangling. */
struct us_names_options us_names_wanted(const struct us_pipeline *pipeline, bool lines);

/* What a binary says of an address. Two of one binary whose bytes are equal, up to the last of
 * their lines, get the same names. */
struct us_description {
    uint64_t function_start;
    uint64_t count;
    struct us_line lines[US_MAX_INLINE_DEPTH + 1];
};

static inline size_t us_description_size(const struct us_description *description)
{
    return offsetof(struct us_description, lines) + description->count * sizeof(struct us_line);
}

/* The first half of naming, done for every address. It also sets the location's `symbol_offset`. */
void us_describe(const struct us_names_options *options, struct us_location *location,
                 struct us_description *description);

/* Holds the names that one thread has made. Start it zeroed. */
struct us_namer {
    struct us_arena arena;
    struct us_map shown_numbers; /* by the address of the mangled name */
    US_VEC(const char *) shown;
};

/* The second half, which sets the location's lines. False when memory runs out. */
bool us_name(struct us_namer *namer, const struct us_names_options *options,
             const struct us_description *description, struct us_location *location);
void us_namer_free(struct us_namer *namer);

/* What every view calls a logical frame: its label, else its function, else "[binary]", else
 * "[unknown]". */
enum { US_LABEL_SIZE = 260 };
const char *us_line_label(const struct us_location *location, const struct us_line *line,
                          char buffer[US_LABEL_SIZE]);

#endif
