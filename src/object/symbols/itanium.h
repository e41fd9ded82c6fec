/* Clang 18 and later put C++20's constraints, and the declarations of template parameters, into
 * mangled names, and libiberty refuses many of those. Neither shows in a function's name. */
#ifndef US_OBJECT_SYMBOLS_ITANIUM_H
#define US_OBJECT_SYMBOLS_ITANIUM_H

#include <stdbool.h>
#include <stddef.h>

/* Mangles `name` again without them, and without `parameters` leaves the function's type out too.
 * False when the name does not follow the Itanium C++ ABI, or needs more than `size` bytes. */
bool us_itanium_simplify(char *result, size_t size, const char *name, bool parameters);

#endif
