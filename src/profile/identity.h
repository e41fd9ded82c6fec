/* What one function is called in its source, and what could tell it from others of that name. */
#ifndef US_PROFILE_IDENTITY_H
#define US_PROFILE_IDENTITY_H

#include "base/arena.h"
#include "profile/location.h"

struct us_identity {
    /* One of its frames. */
    const struct us_location *location;
    const struct us_line *line;

    const char *symbol; /* mangled; null when it has none */
    const char *name;
    /* Null, or a name that holds for this build alone: it has an address or a counter in it. */
    const char *exact_name;
    const char *twins;   /* null, or "or memmove": other functions that share its code */
    const char *aliases; /* null, or every other name, each after a newline */

    /* Set by us_identity_deepen(). */
    const char *with_parameters; /* null when the symbol has none */
    const char *file;            /* null when it is unknown, or the whole program sees the name */
    uint32_t file_line;
    uint64_t unit; /* where no line is known, differs for different functions; or zero */
    bool is_clone; /* its symbol is local, whether or not the function's is */
};

struct us_identity_options {
    bool demangle;
    bool debug_info; /* may be read */
};

/* These two put their strings in `arena`, and return false when memory runs out. */
bool us_identify(struct us_identity *identity, const struct us_location *location,
                 const struct us_line *line, struct us_identity_options options,
                 struct us_arena *arena);
/* The dearer half, for functions that share a name. */
bool us_identity_deepen(struct us_identity *identity, struct us_identity_options options,
                        struct us_arena *arena);

/* A name of the object's code as perf would show it; null when memory runs out. */
const char *us_demangle_in(struct us_object *object, struct us_arena *arena, const char *name);

#endif
