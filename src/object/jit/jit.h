/* The names that a process gave its generated code, in perf-PID.map and in jitdump files. */
#ifndef US_OBJECT_JIT_JIT_H
#define US_OBJECT_JIT_JIT_H

#include "object/internal.h"
#include "object/jit/formats.h"

/* Sets object->jit. False when memory runs out. */
bool us_jit_create(struct us_object *object);
void us_jit_destroy(struct us_jit *jit);

bool us_jit_has_names(struct us_object *object);
uint32_t us_jit_version(struct us_object *object, uint64_t address, uint64_t time);
bool us_jit_symbol(struct us_object *object, struct us_code_address at, struct us_symbol *symbol);
bool us_jit_line(struct us_object *object, struct us_code_address at, struct us_source_line *line);

/* Hands over the files as they are now, with their recorded paths. */
bool us_jit_files(struct us_object *object,
                  bool (*take)(void *context, const char *path, struct us_bytes bytes),
                  void *context);

/* The folder of the build-id cache in which they are saved, by path. */
#define US_JIT_CACHE "jit"

#endif
