/* Where CPython keeps things. From 3.13 it says so itself; for older versions we know. */
#ifndef US_RUNTIME_CPYTHON_LAYOUT_H
#define US_RUNTIME_CPYTHON_LAYOUT_H

#include "runtime/cpython/capture.h"
#include "runtime/exports.h"

struct us_python {
    struct us_python_plan plan;
    unsigned minor; /* of the version */
    bool sought_cold_part;
    uint64_t evaluator, evaluator_size;
    /* The paths that the compiler took for rare, and moved out of the evaluator's symbol. */
    uint64_t cold_part, cold_size;
};

/* False unless the exports are CPython's. `*supported` tells whether `python` could be filled. */
bool us_python_recognize(struct us_python *python, const struct us_exports *exports,
                         bool *supported);

#endif
