/* Base-128 numbers, low group first, as protocol buffers and the flame page hold them. */
#ifndef US_OUTPUT_FORMATS_VARINT_H
#define US_OUTPUT_FORMATS_VARINT_H

#include "sys/sink.h"

enum { US_VARINT_MAX = 10 };

static inline void us_put_varint(struct us_sink *sink, uint64_t value)
{
    char spare[US_VARINT_MAX];
    bool roomy = sink->capacity - sink->used > US_VARINT_MAX;
    char *bytes = roomy ? sink->buffer + sink->used : spare;
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (char)(value | 0x80);
    bytes[size++] = (char)value;
    if (roomy)
        sink->used += size;
    else
        us_put_bytes(sink, spare, size);
}

#endif
