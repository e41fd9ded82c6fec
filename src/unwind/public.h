/* What the public functions of both libraries share. */
#ifndef US_UNWIND_PUBLIC_H
#define US_UNWIND_PUBLIC_H

#include "base/error.h"

#include <unspool/common.h>

/* Copies `from` to `to`, which may be null. Returns the status. */
enum unspool_status us_publish_error(const struct us_error *from, struct unspool_error *to);

/* Copies a caller's size-prefixed struct, or null, into ours of `size` bytes. What an older caller
 * lacks is zero; what a newer one sets and we do not know is refused. */
bool us_read_options(void *ours, size_t size, const void *theirs, struct us_error *error);

#endif
