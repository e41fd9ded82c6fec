/* The names that a process gave its generated code, in perf-PID.map and in jitdump files. */
#ifndef US_OBJECT_JIT_JIT_H
#define US_OBJECT_JIT_JIT_H

#include "object/kind.h"

/* These fail when memory runs out. */
struct us_object *us_jit_create(struct us_finder *finder, const struct us_object_key *key);
bool us_jit_add_dump(struct us_object *object, const char *path);

void us_jit_expect_python(struct us_object *object);

#endif
