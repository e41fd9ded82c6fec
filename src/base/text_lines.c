#include "base/text_lines.h"

/* Each digit's value plus one. */
static const uint8_t digits[256] = {
    ['0'] = 1,  ['1'] = 2,  ['2'] = 3,  ['3'] = 4,  ['4'] = 5,  ['5'] = 6,  ['6'] = 7,  ['7'] = 8,
    ['8'] = 9,  ['9'] = 10, ['a'] = 11, ['b'] = 12, ['c'] = 13, ['d'] = 14, ['e'] = 15, ['f'] = 16,
    ['A'] = 11, ['B'] = 12, ['C'] = 13, ['D'] = 14, ['E'] = 15, ['F'] = 16};

bool us_text_hex(struct us_text *text, uint64_t *value)
{
    const char *at = text->at;
    if (text->end - at > 2 && at[0] == '0' && (at[1] == 'x' || at[1] == 'X'))
        at += 2;
    const char *first = at;
    uint64_t number = 0;
    for (unsigned digit; at < text->end && (digit = digits[(uint8_t)*at]); at++)
        number = number << 4 | (digit - 1);
    if (at == first || at - first > 16 || at == text->end || !us_is_blank(*at))
        return false;
    *value = number;
    text->at = at;
    us_text_skip_blanks(text);
    return true;
}
