/* Columns of text for a terminal or a pipe. Every name is escaped. */
#ifndef US_OUTPUT_TEXT_TERMINAL_H
#define US_OUTPUT_TEXT_TERMINAL_H

#include "sys/sink.h"

struct us_terminal {
    struct us_sink *sink;
    size_t columns;   /* zero cuts nothing */
    size_t row_limit; /* of a table; zero shows all */
    bool colour;
    bool unicode; /* the locale is UTF-8: it can draw lines, and knows the widths of characters */
    bool full_names; /* keep template arguments */
};

enum us_style {
    US_STYLE_PLAIN,
    US_STYLE_BOLD,
    US_STYLE_FAINT,
    US_STYLE_RED,
    US_STYLE_YELLOW,
    US_STYLE_GREEN
};

/* Holds until the next style; end each line plain. */
void us_put_style(const struct us_terminal *terminal, enum us_style style);
/* A share of the profile, seven columns wide and coloured by size; blank unless `present`. */
void us_put_share(const struct us_terminal *terminal, double percent, bool present);

enum us_cell_kind {
    US_CELL_FUNCTION, /* loses its template arguments, then its middle */
    US_CELL_PATH,     /* loses its start */
    US_CELL_TEXT,     /* loses its end */
};

struct us_cell {
    const char *text;
    enum us_cell_kind kind;
};

/* Writes at most `room` columns, where zero means any number, and returns how many. */
size_t us_put_cell(const struct us_terminal *terminal, struct us_cell cell, size_t room);
/* The columns that are left after `used`: at least a few, or zero when nothing is cut. */
size_t us_terminal_room(const struct us_terminal *terminal, size_t used);

/* The last two columns of a table, whose widths follow their contents. Start it zeroed, measure
 * every row, then put them. */
struct us_name_columns {
    size_t widths[2];
};

void us_name_columns_measure(struct us_name_columns *columns, const struct us_terminal *terminal,
                             const struct us_cell cells[2]);
/* Ends the line, of which `used` columns are written. The second cell is faint. */
void us_name_columns_put(const struct us_name_columns *columns, const struct us_terminal *terminal,
                         const struct us_cell cells[2], size_t used);

/* How many of `count` rows to show. */
static inline size_t us_terminal_rows(const struct us_terminal *terminal, size_t count)
{
    return terminal->row_limit && terminal->row_limit < count ? terminal->row_limit : count;
}

/* Says that rows were left out, if any were. */
void us_put_rows_left(const struct us_terminal *terminal, size_t count);

#endif
