/* Tells a recording from its first bytes, or says what the file is instead. */
#ifndef US_PERFDATA_READ_MAGIC_H
#define US_PERFDATA_READ_MAGIC_H

#include "base/cursor.h"
#include "base/error.h"

enum { US_MAGIC_PEEK = 512 }; /* bytes that help; fewer will do */

struct us_magic {
    bool big_endian;
    uint64_t header_size; /* zero when the file ends before saying */
};

bool us_read_magic(struct us_bytes start, const char *name, struct us_magic *magic,
                   struct us_error *error);

#endif
