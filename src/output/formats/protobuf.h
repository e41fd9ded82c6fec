/* Protocol buffers. A nested message is built in a sink in memory, and then moved into its field.
 */
#ifndef US_OUTPUT_FORMATS_PROTOBUF_H
#define US_OUTPUT_FORMATS_PROTOBUF_H

#include "output/formats/varint.h"

enum { US_WIRE_VARINT = 0, US_WIRE_BYTES = 2 };

static inline void us_proto_number(struct us_sink *sink, unsigned field, uint64_t value)
{
    us_put_varint(sink, field << 3 | US_WIRE_VARINT);
    us_put_varint(sink, value);
}

/* Where an absent field means zero. */
static inline void us_proto_nonzero(struct us_sink *sink, unsigned field, uint64_t value)
{
    if (value)
        us_proto_number(sink, field, value);
}

/* Moves the bytes of `message` into a field of `sink`. */
static inline void us_proto_message(struct us_sink *sink, unsigned field, struct us_sink *message)
{
    us_put_varint(sink, field << 3 | US_WIRE_BYTES);
    us_put_varint(sink, message->used);
    if (message->used)
        us_put_bytes(sink, message->buffer, message->used);
    message->used = 0;
}

#endif
