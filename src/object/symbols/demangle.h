#ifndef US_OBJECT_SYMBOLS_DEMANGLE_H
#define US_OBJECT_SYMBOLS_DEMANGLE_H

#include "base/arena.h"

/* A C++ or Rust name as perf shows it, without parameters. Returns `name` itself when it is not
 * mangled, a string in `arena` when it is, and null when memory runs out. */
const char *us_demangle(struct us_arena *arena, const char *name);

#endif
