/* The lines and fields of symbol lists, however an editor or a copy has left them. */
#ifndef US_BASE_TEXT_LINES_H
#define US_BASE_TEXT_LINES_H

#include "base/cursor.h"

/* The part of a line that is still unread. */
struct us_text {
    const char *at, *end;
};

static inline bool us_is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\r';
}

static inline void us_text_skip_blanks(struct us_text *text)
{
    while (text->at < text->end && us_is_blank(*text->at))
        text->at++;
}

/* Where the line that starts `text` ends: at LF or CR; or null. It looks a little at a time, since
 * a file may have none of the one or the other. */
static inline const char *us_line_end(const char *text, size_t size)
{
    for (size_t step; size; text += step, size -= step) {
        step = size < 128 ? size : 128;
        const char *feed = memchr(text, '\n', step);
        const char *carriage = memchr(text, '\r', feed ? (size_t)(feed - text) : step);
        if (carriage || feed)
            return carriage ? carriage : feed;
    }
    return NULL;
}

/* The next line that is not empty, without blanks at its ends or a byte order mark. */
static inline bool us_text_line(struct us_cursor *cursor, struct us_text *line)
{
    while (us_cursor_left(cursor)) {
        const char *start = (const char *)cursor->data + cursor->offset;
        const char *end = us_line_end(start, us_cursor_left(cursor));
        *line = (struct us_text){start, end ? end : start + us_cursor_left(cursor)};
        us_cursor_skip(cursor, (size_t)(line->end - start) + (end != NULL));
        if (line->end - start >= 3 && !memcmp(start, "\xef\xbb\xbf", 3))
            line->at += 3;
        while (line->at < line->end && us_is_blank(line->end[-1]))
            line->end--;
        us_text_skip_blanks(line);
        if (line->at < line->end)
            return true;
    }
    return false;
}

/* A hexadecimal number in either case, with or without "0x", and the blanks that must follow it. */
bool us_text_hex(struct us_text *text, uint64_t *value);

#endif
