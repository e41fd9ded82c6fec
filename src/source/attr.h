/* perf_event_attr, of any size and in either byte order. */
#ifndef US_SOURCE_ATTR_H
#define US_SOURCE_ATTR_H

#include "perfdata/encode.h"

enum { US_ATTR_NAME_SIZE = 64 };

/* Fields past the end of `raw` are zero. */
struct us_attr us_attr_decode(struct us_bytes raw, bool big_endian);
/* Appends `size` bytes, at least US_ATTR_KNOWN_SIZE: `attr`, and from `raw` what that lacks. */
void us_attr_encode(struct us_encoder *encoder, const struct us_attr *attr, struct us_bytes raw,
                    size_t size);
/* The event as one would spell it to perf, for recordings that name none. */
void us_attr_name(const struct us_attr *attr, char name[US_ATTR_NAME_SIZE]);

#endif
