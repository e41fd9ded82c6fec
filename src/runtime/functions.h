/* The functions of language runtimes that a recording has named so far, by id. One thread adds
 * while any may search. */
#ifndef US_RUNTIME_FUNCTIONS_H
#define US_RUNTIME_FUNCTIONS_H

#include "base/arena.h"
#include "runtime/language.h"

#include <stdbool.h>

struct us_functions;

/* Null when memory runs out. */
struct us_functions *us_functions_create(void);
void us_functions_destroy(struct us_functions *functions);

/* Copies one whose id is new. False when memory runs out. */
bool us_functions_add(struct us_functions *functions, const struct us_runtime_function *function);
/* Never null: a function that nothing has named gets a stand-in of its language. */
const struct us_runtime_function *us_functions_find(struct us_functions *functions, uint64_t id,
                                                    enum us_language language);
/* For a caller that adds each sample's functions anew, between two samples: forgets them all once
 * they take much room. */
void us_functions_trim(struct us_functions *functions);

/* A copy with its strings. Null when memory runs out. */
const struct us_runtime_function *us_function_copy(struct us_arena *arena,
                                                   const struct us_runtime_function *function);

#endif
