/* Shorter spellings of a function's name. */
#ifndef US_ANALYSIS_FUNCTION_NAME_H
#define US_ANALYSIS_FUNCTION_NAME_H

#include <stddef.h>

/* The length of `name` without the endings that change from build to build: those of clones
 * (".isra.0", ".llvm.123", " [clone .cold]") and Rust's hash. */
size_t us_stable_name_length(const char *name);

/* Empties the template arguments: "std::vector<int>::at" becomes "std::vector<>::at". `result`
 * needs room for `name`, and is returned. */
char *us_short_name(char *result, const char *name);

#endif
