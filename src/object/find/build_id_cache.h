/* Writes perf's build-id cache, which the finder must have. */
#ifndef US_OBJECT_FIND_BUILD_ID_CACHE_H
#define US_OBJECT_FIND_BUILD_ID_CACHE_H

#include "object/find/finder.h"

/* The folder of the cache in which JIT files are saved, by path. */
#define US_JIT_CACHE "jit"

/* `debug` may be null. */
bool us_cache_save_binary(struct us_finder *finder, const struct us_object_key *key,
                          const struct us_elf *binary, const struct us_elf *debug,
                          struct us_error *error);
/* The running kernel's. */
bool us_cache_save_kallsyms(struct us_finder *finder, struct us_build_id id,
                            struct us_error *error);
bool us_cache_save_jit(struct us_finder *finder, const char *recorded, struct us_bytes bytes,
                       struct us_error *error);

#endif
