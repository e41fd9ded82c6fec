#include "runtime/cpython/lines.h"

/* 3.9: pairs of steps, in bytes and in lines, to where a line starts. */
static int64_t line_by_starts(struct us_cursor *table, int64_t line, int64_t position)
{
    while (us_cursor_left(table) >= 2 && (position -= us_read_u8(table)) >= 0)
        line += (int8_t)us_read_u8(table);
    return line;
}

/* 3.10: pairs of a range's length and the step to its line. */
static int64_t line_by_ranges(struct us_cursor *table, int64_t line, int64_t position)
{
    while (us_cursor_left(table) >= 2) {
        position -= us_read_u8(table);
        int8_t step = (int8_t)us_read_u8(table);
        line += step == INT8_MIN ? 0 : step;
        if (position < 0)
            return step == INT8_MIN ? 0 : line;
    }
    return 0;
}

/* Six bits to a byte, lowest first, and the sign in the lowest of all. */
static int64_t read_step(struct us_cursor *table)
{
    enum { MORE = 0x40, MOST_BITS = 36 };
    int64_t number = 0;
    for (unsigned shift = 0; shift < MOST_BITS; shift += 6) {
        uint8_t byte = us_read_u8(table);
        number |= (int64_t)(byte & (MORE - 1)) << shift;
        if (!(byte & MORE))
            break;
    }
    return number & 1 ? -(number >> 1) : number >> 1;
}

/* From 3.11: entries of several forms, whose first byte alone has its top bit set. */
static int64_t line_by_locations(struct us_cursor *table, int64_t line, int64_t position)
{
    enum { FIRST_BYTE = 0x80, SAME_LINE = 10, NO_COLUMNS = 13, LONG = 14, NO_LINE = 15 };
    while (us_cursor_left(table)) {
        uint8_t byte = us_read_u8(table);
        if (!(byte & FIRST_BYTE))
            continue;
        int form = byte >> 3 & 15;
        if (form == NO_COLUMNS || form == LONG)
            line += read_step(table);
        else if (form > SAME_LINE && form < NO_COLUMNS)
            line += form - SAME_LINE;
        position -= 2 * (int64_t)((byte & 7) + 1);
        if (position < 0)
            return form == NO_LINE || table->failed ? 0 : line;
    }
    return 0;
}

uint32_t us_python_line(unsigned minor, struct us_bytes table, uint32_t first_line,
                        int32_t position)
{
    if (position < 0)
        return first_line;
    struct us_cursor cursor = us_cursor_over(table, false);
    int64_t line = minor <= 9    ? line_by_starts(&cursor, first_line, position)
                   : minor == 10 ? line_by_ranges(&cursor, first_line, position)
                                 : line_by_locations(&cursor, first_line, position);
    return line > 0 && line <= INT32_MAX ? (uint32_t)line : 0;
}
