/* Python's code objects: their names, files and lines. */
#ifndef US_RUNTIME_CPYTHON_CODE_H
#define US_RUNTIME_CPYTHON_CODE_H

#include "runtime/cpython/capture.h"
#include "runtime/runtime.h"

struct us_python_code {
    const struct us_runtime_function *function;
    bool is_shim;   /* the interpreter's own, which no traceback shows */
    bool has_lines; /* in 3.9, the table of a function of one line is empty */
    size_t line_table_size;
    uint8_t line_table[];
};

/* Null unless the object that the frame ran is among the capture's `copies`, or still in the
 * process, or was read before. */
const struct us_python_code *us_python_code(struct us_reading *reading,
                                            const struct us_python_frame *frame,
                                            struct us_bytes copies);

#endif
