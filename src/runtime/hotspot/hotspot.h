#ifndef US_RUNTIME_HOTSPOT_HOTSPOT_H
#define US_RUNTIME_HOTSPOT_HOTSPOT_H

#include "runtime/runtime.h"

extern const struct us_runtime us_hotspot;

#endif
