/* The one way to read external bytes. A read past the end returns zero and sets `failed`, which
 * stays set, so a parser checks once after a run of reads. */
#ifndef US_BASE_CURSOR_H
#define US_BASE_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define US_HOST_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

struct us_bytes {
    const uint8_t *data;
    size_t size;
};

struct us_cursor {
    const uint8_t *data;
    size_t size;
    size_t offset;
    bool big_endian;
    bool failed;
};

/* Unchecked loads, for bytes whose extent a cursor has already vouched for. */
static inline uint16_t us_load16(const uint8_t *at, bool big_endian)
{
    uint16_t value;
    memcpy(&value, at, sizeof value);
    return big_endian == US_HOST_BIG_ENDIAN ? value : __builtin_bswap16(value);
}

static inline uint32_t us_load32(const uint8_t *at, bool big_endian)
{
    uint32_t value;
    memcpy(&value, at, sizeof value);
    return big_endian == US_HOST_BIG_ENDIAN ? value : __builtin_bswap32(value);
}

static inline uint64_t us_load64(const uint8_t *at, bool big_endian)
{
    uint64_t value;
    memcpy(&value, at, sizeof value);
    return big_endian == US_HOST_BIG_ENDIAN ? value : __builtin_bswap64(value);
}

static inline struct us_cursor us_cursor_over(struct us_bytes bytes, bool big_endian)
{
    return (struct us_cursor){.data = bytes.data, .size = bytes.size, .big_endian = big_endian};
}

static inline size_t us_cursor_left(const struct us_cursor *cursor)
{
    return cursor->size - cursor->offset;
}

static inline void us_cursor_fail(struct us_cursor *cursor)
{
    cursor->failed = true;
    cursor->offset = cursor->size;
}

static inline void us_cursor_seek(struct us_cursor *cursor, uint64_t offset)
{
    if (cursor->failed || offset > cursor->size)
        us_cursor_fail(cursor);
    else
        cursor->offset = (size_t)offset;
}

/* Consumes `size` bytes. The result is empty, with a null pointer, on failure. */
static inline struct us_bytes us_read_bytes(struct us_cursor *cursor, uint64_t size)
{
    if (size > us_cursor_left(cursor)) {
        us_cursor_fail(cursor);
        return (struct us_bytes){0};
    }
    struct us_bytes bytes = {cursor->data ? cursor->data + cursor->offset : NULL, (size_t)size};
    cursor->offset += (size_t)size;
    return bytes;
}

static inline void us_cursor_skip(struct us_cursor *cursor, uint64_t size)
{
    (void)us_read_bytes(cursor, size);
}

static inline uint8_t us_read_u8(struct us_cursor *cursor)
{
    const uint8_t *at = us_read_bytes(cursor, 1).data;
    return at ? *at : 0;
}

static inline uint16_t us_read_u16(struct us_cursor *cursor)
{
    const uint8_t *at = us_read_bytes(cursor, 2).data;
    return at ? us_load16(at, cursor->big_endian) : 0;
}

static inline uint32_t us_read_u32(struct us_cursor *cursor)
{
    const uint8_t *at = us_read_bytes(cursor, 4).data;
    return at ? us_load32(at, cursor->big_endian) : 0;
}

static inline uint64_t us_read_u64(struct us_cursor *cursor)
{
    const uint8_t *at = us_read_bytes(cursor, 8).data;
    return at ? us_load64(at, cursor->big_endian) : 0;
}

/* An unsigned integer of 1, 2, 4 or 8 bytes; any other size fails. */
uint64_t us_read_sized(struct us_cursor *cursor, unsigned size);
uint64_t us_read_uleb(struct us_cursor *cursor);
int64_t us_read_sleb(struct us_cursor *cursor);
/* Consumes through the NUL. Returns "" on failure. */
const char *us_read_string(struct us_cursor *cursor);

/* The low `bits` (1 to 64) of `value` as a signed number. */
static inline int64_t us_sign_extend(uint64_t value, unsigned bits)
{
    return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

/* A checked array of u64 that stays in its writer's byte order. */
struct us_words {
    const uint8_t *data;
    uint32_t count;
    bool big_endian;
};

static inline struct us_words us_read_words(struct us_cursor *cursor, uint64_t count)
{
    if (count > us_cursor_left(cursor) / 8 || count > UINT32_MAX) {
        us_cursor_fail(cursor);
        return (struct us_words){0};
    }
    return (struct us_words){us_read_bytes(cursor, count * 8).data, (uint32_t)count,
                             cursor->big_endian};
}

/* Zero past the end. */
static inline uint64_t us_word(struct us_words words, size_t index)
{
    return index < words.count ? us_load64(words.data + index * 8, words.big_endian) : 0;
}

#endif
