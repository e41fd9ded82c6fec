#include "output/text/terminal.h"

#include "analysis/function_name.h"
#include "output/escape.h"
#include "output/units.h"

#include <errno.h>
#include <stdlib.h>
#include <wchar.h>

enum { GAP = 2, LEAST_ROOM = 12, WIDEST_PADDING = 60 };

void us_put_style(const struct us_terminal *terminal, enum us_style style)
{
    static const char *const codes[] = {
        [US_STYLE_PLAIN] = "\033[0m",   [US_STYLE_BOLD] = "\033[1m",
        [US_STYLE_FAINT] = "\033[2m",   [US_STYLE_RED] = "\033[31m",
        [US_STYLE_YELLOW] = "\033[33m", [US_STYLE_GREEN] = "\033[32m"};
    if (terminal->colour)
        us_put(terminal->sink, codes[style]);
}

void us_put_share(const struct us_terminal *terminal, double percent, bool present)
{
    if (!present) {
        us_put_format(terminal->sink, "%7s", "");
        return;
    }
    us_put_style(terminal, percent >= 10  ? US_STYLE_RED
                           : percent >= 2 ? US_STYLE_YELLOW
                                          : US_STYLE_PLAIN);
    us_put_format(terminal->sink, "%6.2f%%", percent);
    us_put_style(terminal, US_STYLE_PLAIN);
}

/* Steps over one character of valid UTF-8, and returns its columns. */
static size_t take_character(const char **at)
{
    const char *start = (*at)++;
    if (!(*start & 0x80))
        return 1;
    while ((**at & 0xc0) == 0x80)
        ++*at;
    wchar_t character;
    size_t size = (size_t)(*at - start);
    int width = mbrtowc(&character, start, size, &(mbstate_t){0}) == size ? wcwidth(character) : 1;
    return width < 0 ? 1 : (size_t)width;
}

static size_t text_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += take_character(&text);
    return width;
}

/* The cell's text as it would be shown uncut, in the buffer of `escaped`. Discard that after use.
 */
static const char *spell(const struct us_terminal *terminal, struct us_cell cell,
                         struct us_sink *escaped)
{
    us_sink_open_memory(escaped);
    bool shorten = cell.kind == US_CELL_FUNCTION && !terminal->full_names;
    char *name = shorten ? malloc(strlen(cell.text) + 1) : NULL;
    us_put_text(escaped, name ? us_short_name(name, cell.text) : cell.text);
    us_put_char(escaped, '\0');
    bool failed = escaped->system_error || (shorten && !name);
    free(name);
    if (failed)
        terminal->sink->system_error = ENOMEM;
    return failed ? "" : escaped->buffer;
}

static size_t put_cut(const struct us_terminal *terminal, const char *text, enum us_cell_kind kind,
                      size_t room)
{
    const char *ellipsis = terminal->unicode ? "…" : "..";
    size_t kept = room - text_width(ellipsis);
    size_t head_room = kind == US_CELL_TEXT ? kept : kind == US_CELL_FUNCTION ? kept / 3 : 0;
    size_t head = 0, tail = text_width(text);
    const char *at = text;
    for (const char *next = at; *next; at = next) {
        size_t width = take_character(&next);
        if (head + width > head_room)
            break;
        head += width;
    }
    us_put_bytes(terminal->sink, text, (size_t)(at - text));
    us_put(terminal->sink, ellipsis);
    for (tail -= head; tail > kept - head_room;)
        tail -= take_character(&at);
    us_put(terminal->sink, at);
    return head + text_width(ellipsis) + tail;
}

size_t us_put_cell(const struct us_terminal *terminal, struct us_cell cell, size_t room)
{
    struct us_sink escaped;
    const char *text = spell(terminal, cell, &escaped);
    size_t width = text_width(text);
    if (room && width > room)
        width = put_cut(terminal, text, cell.kind, room);
    else
        us_put(terminal->sink, text);
    us_sink_discard(&escaped);
    return width;
}

size_t us_terminal_room(const struct us_terminal *terminal, size_t used)
{
    if (!terminal->columns)
        return 0;
    return terminal->columns > used + LEAST_ROOM ? terminal->columns - used : LEAST_ROOM;
}

void us_name_columns_measure(struct us_name_columns *columns, const struct us_terminal *terminal,
                             const struct us_cell cells[2])
{
    for (size_t i = 0; i < 2; i++) {
        struct us_sink escaped;
        size_t width = text_width(spell(terminal, cells[i], &escaped));
        us_sink_discard(&escaped);
        if (width > columns->widths[i])
            columns->widths[i] = width;
    }
}

static size_t smaller(size_t left, size_t right)
{
    return left < right ? left : right;
}

void us_name_columns_put(const struct us_name_columns *columns, const struct us_terminal *terminal,
                         const struct us_cell cells[2], size_t used)
{
    size_t room = us_terminal_room(terminal, used);
    size_t first = smaller(columns->widths[0], WIDEST_PADDING);
    /* On a narrow terminal the first column gets all the room. */
    bool both = !room || room >= 3 * LEAST_ROOM;
    if (room)
        first =
            both ? smaller(columns->widths[0], room - GAP - smaller(columns->widths[1], room / 3))
                 : room;
    size_t width = us_put_cell(terminal, cells[0], room ? first : 0);
    if (both && *cells[1].text) {
        us_put_format(terminal->sink, "%*s", (int)(GAP + first - smaller(width, first)), "");
        us_put_style(terminal, US_STYLE_FAINT);
        us_put_cell(terminal, cells[1], room ? room - GAP - first : 0);
    }
    us_put_style(terminal, US_STYLE_PLAIN);
    us_put_char(terminal->sink, '\n');
}

void us_put_rows_left(const struct us_terminal *terminal, size_t count)
{
    char text[US_NUMBER_SIZE];
    size_t left = count - us_terminal_rows(terminal, count);
    if (!left)
        return;
    us_put_style(terminal, US_STYLE_FAINT);
    us_put_format(terminal->sink, "%s more; --limit 0 shows all", us_format_count(text, left));
    us_put_style(terminal, US_STYLE_PLAIN);
    us_put_char(terminal->sink, '\n');
}
