/* The machine code that V8 generates, and the functions that run at an address of it. */
#ifndef US_RUNTIME_V8_CODE_H
#define US_RUNTIME_V8_CODE_H

#include "runtime/placement.h"

struct us_v8_code {
    struct us_placement place;
    enum { US_V8_OTHER, US_V8_BASELINE, US_V8_OPTIMIZED } kind;
    bool is_regular_expression;
    bool is_maglev;        /* of the two optimizing compilers, the quick one */
    uint64_t object, data; /* the bytecode of baseline code, or what deoptimizing would need */
    uint64_t shared;       /* the function that was optimized */
    uint64_t identity;     /* tells it from other code with all these addresses */
};

struct us_v8_site {
    struct us_v8_code *code;
    int64_t bytecode_offset; /* in baseline code; far below zero when unknown */
    bool lacks_lines;        /* and so perhaps some inlined functions */
    size_t count;            /* in optimized code; zero if its functions could not be read */
    struct {
        const struct us_runtime_function *function;
        uint32_t line;
    } frames[]; /* innermost first */
};

/* What is at the frame's address now, which may not be what was there then. Null for nothing. */
const struct us_v8_site *us_v8_site(struct us_reading *reading, const struct us_frame *frame);

#endif
