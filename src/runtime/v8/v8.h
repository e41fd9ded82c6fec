#ifndef US_RUNTIME_V8_V8_H
#define US_RUNTIME_V8_V8_H

#include "runtime/runtime.h"

extern const struct us_runtime us_v8;

#endif
