#ifndef US_SESSION_KEEP_BINARIES_H
#define US_SESSION_KEEP_BINARIES_H

#include "base/error.h"

/* Tells the build-id cache that the recording at `path` needs its binaries. */
bool us_keep_binaries_of(const char *path, const char *cache, struct us_error *error);

#endif
