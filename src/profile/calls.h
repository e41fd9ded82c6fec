/* Which functions can have called which, going by their instructions. */
#ifndef US_PROFILE_CALLS_H
#define US_PROFILE_CALLS_H

#include "base/map.h"
#include "base/vec.h"
#include "object/object.h"

struct us_routine {
    struct us_object *object; /* null when nothing is known of the code */
    uint64_t start, size;     /* the size is zero when unknown */
    const char *stub;         /* "NAME@plt" when it is a stub that leads to NAME */
    bool compact;
    bool is_chosen_at_run_time; /* an IFUNC: some other function of its binary runs in its place */
};

/* What tracing has decoded so far. Start it zeroed. */
struct us_call_notes {
    struct us_map exit_numbers;
    US_VEC(struct us_exit) exits;
};

void us_call_notes_free(struct us_call_notes *notes);

/* The function or stub at an address. `object` may be null. */
struct us_routine us_routine_at(struct us_object *object, uint64_t address);

/* What is known of the way from a call site to a function that ran beneath it. */
struct us_call_path {
    struct us_routine first; /* the frame that the call made; without an object if it is indirect */
    bool is_direct;          /* there is no frame in between: `first` is the function */
    bool is_complete;        /* `first` can have called the function itself */
    uint64_t return_address; /* in `first`, if just one of its calls can be that one; or zero */
};

/* `return_address` follows the call, in `object`. */
struct us_call_path us_trace_call(struct us_call_notes *notes, struct us_object *object,
                                  uint64_t return_address, const struct us_routine *callee);

#endif
