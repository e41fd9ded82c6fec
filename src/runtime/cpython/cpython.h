#ifndef US_RUNTIME_CPYTHON_CPYTHON_H
#define US_RUNTIME_CPYTHON_CPYTHON_H

#include "runtime/runtime.h"

extern const struct us_runtime us_cpython;

#endif
