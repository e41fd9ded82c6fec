/* Turns the symbols of compiled languages back into names. */
#ifndef US_OBJECT_SYMBOLS_DEMANGLE_H
#define US_OBJECT_SYMBOLS_DEMANGLE_H

#include "base/arena.h"

#include <stdbool.h>

/* Each of these returns `name` itself when it is not mangled, a string in `arena` when it is, and
 * null when memory runs out. */

/* C++, Rust, D, OCaml and Java, as perf shows them: only a Java method keeps its parameters. */
const char *us_demangle(struct us_arena *arena, const char *name);
/* The same with parameters, but without a return type. */
const char *us_demangle_with_parameters(struct us_arena *arena, const char *name);

/* GNAT's "pack__sub" is also a valid name in C, so the caller must know that the code is Ada. */
bool us_may_be_ada(const char *name);
const char *us_demangle_ada(struct us_arena *arena, const char *name);

#endif
