/* A runtime's binary holds both its machinery, which views fold away, and the native functions of
 * its library, which are what a user looks for under a slow line. Only their names tell which. */
#ifndef US_RUNTIME_MACHINERY_H
#define US_RUNTIME_MACHINERY_H

#include "runtime/language.h"

#include <stdbool.h>

/* `symbol` is mangled, or null. `is_innermost` says that the function runs none of the language's,
 * however indirectly. */
bool us_is_machinery(enum us_language language, const char *symbol, bool is_innermost);

#endif
