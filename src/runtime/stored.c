#include "runtime/stored.h"

#define FUNCTION_MARK "USPLFUNC"

enum { RECORD_HEADER_SIZE = 8, ENTRY_SIZE = 16, MARK_SIZE = 8, FIXED_FUNCTION_SIZE = 20 };

static bool is_language(unsigned number)
{
    return number > US_LANGUAGE_NONE && number < US_LANGUAGE_COUNT;
}

struct us_stored_frame us_stored_frame(const struct us_stored_frames *frames, size_t index)
{
    const uint8_t *at = frames->entries.data + index * ENTRY_SIZE;
    return (struct us_stored_frame){us_load64(at, frames->big_endian),
                                    us_load32(at + 8, frames->big_endian),
                                    us_load32(at + 12, frames->big_endian)};
}

bool us_parse_stored_frames(struct us_bytes bytes, bool big_endian, size_t user_frames,
                            struct us_stored_frames *frames)
{
    struct us_cursor cursor = us_cursor_over(bytes, big_endian);
    uint8_t language = us_read_u8(&cursor), gap = us_read_u8(&cursor);
    uint16_t count = us_read_u16(&cursor);
    bool fits = us_read_u32(&cursor) == user_frames;
    *frames = (struct us_stored_frames){(enum us_language)language, (enum us_gap)gap, count,
                                        .big_endian = big_endian};
    frames->entries = us_read_bytes(&cursor, (uint64_t)count * ENTRY_SIZE);
    frames->own = us_read_bytes(&cursor, (user_frames + 7) / 8);
    fits = fits && !cursor.failed && is_language(language) && gap < US_GAP_COUNT &&
           count <= US_MAX_RUNTIME_FRAMES;
    for (uint32_t i = 0, last = 0; fits && i < count; i++) {
        uint32_t host = us_stored_frame(frames, i).host;
        fits = host >= last && host < user_frames;
        last = host;
    }
    if (!fits)
        *frames = (struct us_stored_frames){0};
    return fits;
}

void us_encode_stored_frames(struct us_encoder *encoder, enum us_language language, enum us_gap gap,
                             const struct us_runtime_frame *frames, size_t count,
                             const bool *is_own, size_t user_frames)
{
    us_encode_bytes(encoder, (uint8_t[]){(uint8_t)language, (uint8_t)gap}, 2);
    us_encode_u16(encoder, (uint16_t)count);
    us_encode_u32(encoder, (uint32_t)user_frames);
    for (size_t i = 0; i < count; i++) {
        us_encode_u64(encoder, frames[i].function->id);
        us_encode_u32(encoder, frames[i].line);
        us_encode_u32(encoder, frames[i].host);
    }
    for (size_t first = 0; first < user_frames; first += 8) {
        uint8_t bits = 0;
        for (size_t bit = 0; bit < 8 && first + bit < user_frames; bit++)
            bits |= (uint8_t)(is_own[first + bit] << bit);
        us_encode_bytes(encoder, &bits, 1);
    }
}

bool us_parse_function_record(struct us_bytes record, bool big_endian,
                              struct us_runtime_function *function)
{
    struct us_cursor cursor = us_cursor_over(record, big_endian);
    us_cursor_skip(&cursor, RECORD_HEADER_SIZE);
    const uint8_t *mark = us_read_bytes(&cursor, MARK_SIZE).data;
    if (!mark || memcmp(mark, FUNCTION_MARK, MARK_SIZE) != 0)
        return false;
    uint16_t size = us_read_u16(&cursor);
    us_cursor_skip(&cursor, sizeof(uint16_t));
    cursor = us_cursor_over(us_read_bytes(&cursor, size), big_endian);
    uint32_t language = us_read_u32(&cursor);
    function->language = (enum us_language)language;
    function->id = us_read_u64(&cursor);
    function->first_line = us_read_u32(&cursor);
    us_cursor_skip(&cursor, sizeof(uint32_t));
    function->name = us_read_string(&cursor);
    function->file = us_read_string(&cursor);
    return !cursor.failed && is_language(language);
}

void us_encode_stored_function(struct us_encoder *encoder,
                               const struct us_runtime_function *function)
{
    size_t name_size = strlen(function->name) + 1, file_size = strlen(function->file) + 1;
    us_encode_bytes(encoder, FUNCTION_MARK, MARK_SIZE);
    us_encode_u16(encoder, (uint16_t)(FIXED_FUNCTION_SIZE + name_size + file_size));
    us_encode_u16(encoder, 0);
    us_encode_u32(encoder, function->language);
    us_encode_u64(encoder, function->id);
    us_encode_u32(encoder, function->first_line);
    us_encode_u32(encoder, 0);
    us_encode_bytes(encoder, function->name, name_size);
    us_encode_bytes(encoder, function->file, file_size);
}
