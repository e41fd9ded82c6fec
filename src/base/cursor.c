#include "base/cursor.h"

enum { MAX_LEB_BITS = 70 }; /* ten bytes */

uint64_t us_read_sized(struct us_cursor *cursor, unsigned size)
{
    switch (size) {
    case 1:
        return us_read_u8(cursor);
    case 2:
        return us_read_u16(cursor);
    case 4:
        return us_read_u32(cursor);
    case 8:
        return us_read_u64(cursor);
    default:
        us_cursor_fail(cursor);
        return 0;
    }
}

static uint64_t read_leb(struct us_cursor *cursor, unsigned *bits)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < MAX_LEB_BITS && us_cursor_left(cursor); shift += 7) {
        uint8_t byte = cursor->data[cursor->offset++];
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80)) {
            *bits = shift + 7 < 64 ? shift + 7 : 64;
            return value;
        }
    }
    us_cursor_fail(cursor);
    *bits = 64;
    return 0;
}

uint64_t us_read_uleb(struct us_cursor *cursor)
{
    unsigned bits;
    return read_leb(cursor, &bits);
}

int64_t us_read_sleb(struct us_cursor *cursor)
{
    unsigned bits;
    uint64_t value = read_leb(cursor, &bits);
    return us_sign_extend(value, bits);
}

const char *us_read_string(struct us_cursor *cursor)
{
    size_t left = us_cursor_left(cursor);
    const uint8_t *start = left ? cursor->data + cursor->offset : NULL;
    const uint8_t *nul = start ? memchr(start, 0, left) : NULL;
    if (!nul) {
        us_cursor_fail(cursor);
        return "";
    }
    cursor->offset += (size_t)(nul - start) + 1;
    return (const char *)start;
}
