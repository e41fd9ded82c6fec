/* A repeated field of a protocol buffer whose entries are distinct, and are referred to by number.
 */
#ifndef US_OUTPUT_FORMATS_PROTO_TABLE_H
#define US_OUTPUT_FORMATS_PROTO_TABLE_H

#include "base/strings.h"
#include "output/escape.h"
#include "output/formats/protobuf.h"

#include <errno.h>

/* Empties `entry`, a sink in memory, and returns the number of its bytes. Want of memory shows as a
 * failure of `entry`. */
static inline uint32_t us_proto_intern(struct us_strings *table, struct us_sink *entry)
{
    uint32_t number = us_strings_number(table, entry->used ? entry->buffer : "", entry->used);
    entry->used = 0;
    if (number == US_NONE)
        entry->system_error = ENOMEM;
    return number == US_NONE ? 0 : number;
}

static inline void us_proto_bytes(struct us_sink *sink, unsigned field, const void *bytes,
                                  size_t size)
{
    us_put_varint(sink, field << 3 | US_WIRE_BYTES);
    us_put_varint(sink, size);
    if (size)
        us_put_bytes(sink, bytes, size);
}

static inline void us_proto_table(struct us_sink *sink, unsigned field,
                                  const struct us_strings *table)
{
    for (size_t i = 0; i < table->all.count; i++)
        us_proto_bytes(sink, field, table->all.items[i].text, table->all.items[i].length);
}

#endif
