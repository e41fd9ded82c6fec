/* The line of an instruction, from a code object's table in any of its three formats. */
#ifndef US_RUNTIME_CPYTHON_LINES_H
#define US_RUNTIME_CPYTHON_LINES_H

#include "base/cursor.h"

/* `position` is in bytes of bytecode. Zero for an instruction that has no line. */
uint32_t us_python_line(unsigned minor, struct us_bytes table, uint32_t first_line,
                        int32_t position);

#endif
