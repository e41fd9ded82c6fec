/* A capture as BPF would have made it, of a thread that is not running. */
#ifndef US_RUNTIME_CPYTHON_STILL_H
#define US_RUNTIME_CPYTHON_STILL_H

#include "runtime/remote.h"

/* For the caller to free; null when memory runs out. */
uint8_t *us_python_capture_still(const void *layout, struct us_remote *remote,
                                 uint64_t thread_pointer, size_t *size);

#endif
