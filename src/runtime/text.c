#include "runtime/text.h"

enum {
    HIGH_SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
    ESCAPED_BYTES = 0xdc80, /* how Python keeps the bytes of a path that are no UTF-8 */
    SURROGATES_END = 0xe000,
    REPLACEMENT = 0xfffd,
    LAST_CHARACTER = 0x10ffff,
};

static void append(struct us_runtime_text *text, uint32_t character)
{
    char *at = text->bytes + text->length;
    if (text->length + 4 >= sizeof text->bytes)
        return;
    bool is_escaped = character - ESCAPED_BYTES < 0x80;
    if (!is_escaped && (!character || character > LAST_CHARACTER ||
                        (character >= HIGH_SURROGATES && character < SURROGATES_END)))
        character = REPLACEMENT;
    unsigned more = is_escaped || character < 0x80 ? 0
                    : character < 0x800            ? 1
                    : character < 0x10000          ? 2
                                                   : 3;
    *at++ = (char)(more ? 0xff80U >> more | character >> 6 * more : character);
    while (more--)
        *at++ = (char)(0x80 | (character >> 6 * more & 0x3f));
    *at = 0;
    text->length = (size_t)(at - text->bytes);
}

void us_runtime_text_append(struct us_runtime_text *text, struct us_bytes characters,
                            unsigned width)
{
    struct us_cursor cursor = us_cursor_over(characters, US_HOST_BIG_ENDIAN);
    while (us_cursor_left(&cursor)) {
        uint32_t character = (uint32_t)us_read_sized(&cursor, width);
        struct us_cursor after = cursor;
        uint32_t low = (uint32_t)us_read_u16(&after) - LOW_SURROGATES;
        if (width == 2 && character - HIGH_SURROGATES < 0x400 && low < 0x400) {
            character = 0x10000 + ((character - HIGH_SURROGATES) << 10) + low;
            cursor = after;
        }
        append(text, character);
    }
}
