/* Tells which native frames are calls of the evaluator, the C function that runs bytecode. */
#ifndef US_RUNTIME_CPYTHON_EVALUATOR_H
#define US_RUNTIME_CPYTHON_EVALUATOR_H

#include "runtime/runtime.h"

/* Call it for each sample before the others. It works once for a process. */
void us_python_seek_cold_part(const struct us_reading *reading);
bool us_python_is_evaluator(const struct us_reading *reading, size_t index);
/* Among the frames from `from` outwards. */
size_t us_python_count_evaluators(const struct us_reading *reading, size_t from);

#endif
