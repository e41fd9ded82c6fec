/* The browser's screen: two lines about the profile and the page, titles, the list, and the keys.
 */
#include "output/browser/browser.h"
#include "output/browser/state.h"
#include "output/text/annotation.h"

enum { HEAD_LINES = 3, COST_COLUMNS = 7 + 1 + 7 + 1 + 9 + 2, MESSAGE_LINES = 3 };

static const char *const help[] = {
    "arrows, j, k, PgUp, PgDn, Home, End   move",
    "Enter, right   the selected function's callers and callees; in code, follow a jump or a call",
    "a              its instructions and source",
    "c              in code: the function's callers and callees",
    "Esc, left      end the search, or go back",
    "/              search",
    "n              in code: the next match, or the next costliest instruction",
    "s              sort by self cost, total cost or name; in code, hide or show the source",
    "g              list functions, binaries, threads or processes",
    "e              the next event",
    "t              show or hide template arguments",
    "p, space       pause, or go on",
    "z              start the window again",
    "w              save the window as a recording",
    "q              quit",
};

static void put_line(const struct us_terminal *terminal, enum us_style style, const char *text)
{
    us_put_style(terminal, style);
    us_put_cell(terminal, (struct us_cell){text, US_CELL_TEXT}, terminal->columns);
    us_put_style(terminal, US_STYLE_PLAIN);
    us_put_char(terminal->sink, '\n');
}

static double share(const struct us_browser *browser, struct us_cost cost)
{
    return us_percent((double)cost.weight, (double)browser->tally.weight);
}

static char *cost_text(const struct us_browser *browser, char text[US_NUMBER_SIZE], uint64_t weight)
{
    return us_format_cost(text, (double)weight,
                          us_event_counts_time(us_shown_event(&browser->tally)));
}

static void put_summary(const struct us_browser *browser, const struct us_terminal *terminal,
                        const char *status)
{
    char line[512], cost[US_NUMBER_SIZE], samples[US_NUMBER_SIZE];
    const struct us_event *event = browser->tally.samples ? us_shown_event(&browser->tally) : NULL;
    if (event)
        snprintf(line, sizeof line, "%.40s: %s in %s samples, %s", event->name,
                 cost_text(browser, cost, browser->tally.weight),
                 us_format_count(samples, browser->tally.samples), status);
    put_line(terminal, US_STYLE_BOLD, event ? line : status);
}

static void put_subject(struct us_browser *browser, const struct us_terminal *terminal)
{
    static const char *const orders[] = {"self cost", "total cost", "name"};
    const struct us_page *page = us_last_page(browser);
    char facts[US_SEARCH_SIZE + 128];
    bool filters = *page->search && page->kind != US_PAGE_CODE;
    if (page->kind == US_PAGE_TABLE) {
        snprintf(facts, sizeof facts, "by %s%s%s", orders[browser->order],
                 filters ? ", matching " : "", page->search);
        put_line(terminal, US_STYLE_PLAIN, facts);
        return;
    }
    int length = snprintf(facts, sizeof facts, ": total %.2f%%, self %.2f%%%s%s",
                          share(browser, browser->subject_costs.total),
                          share(browser, browser->subject_costs.self), filters ? ", matching " : "",
                          filters ? page->search : "");
    us_put_style(terminal, US_STYLE_BOLD);
    us_put_cell(terminal, (struct us_cell){page->subject.first, US_CELL_FUNCTION},
                us_terminal_room(terminal, (size_t)length));
    put_line(terminal, US_STYLE_PLAIN, facts);
}

static void put_titles(struct us_browser *browser, const struct us_terminal *terminal,
                       struct us_name_columns *columns)
{
    static const char *const titles[][2] = {[US_BY_FUNCTION] = {"Function", "Binary"},
                                            [US_BY_BINARY] = {"Binary", ""},
                                            [US_BY_THREAD] = {"Thread", "PID/TID"},
                                            [US_BY_PROCESS] = {"Process", "PID"}};
    const struct us_page *page = us_last_page(browser);
    if (page->kind == US_PAGE_CODE) {
        us_put_annotation_titles(terminal);
        return;
    }
    bool is_table = page->kind == US_PAGE_TABLE;
    const char *const *names = titles[is_table ? browser->key : US_BY_FUNCTION];
    struct us_cell cells[] = {{names[0], US_CELL_TEXT}, {names[1], US_CELL_TEXT}};
    us_name_columns_measure(columns, terminal, cells);
    for (size_t i = page->top; i < browser->entries.count && i < page->top + browser->height; i++)
        if (!browser->entries.items[i].heading)
            us_name_columns_measure(columns, terminal, browser->entries.items[i].row.cells);
    us_put_style(terminal, US_STYLE_BOLD);
    us_put_format(terminal->sink, "%7s %7s %9s  ", is_table ? "Self" : "", "Total", "Cost");
    us_name_columns_put(columns, terminal, cells, COST_COLUMNS);
}

static void put_entry(struct us_browser *browser, const struct us_terminal *terminal,
                      const struct us_name_columns *columns, const struct us_list_entry *entry)
{
    if (entry->heading) {
        put_line(terminal, US_STYLE_GREEN, entry->heading);
        return;
    }
    const struct us_costs *costs = &entry->row.costs;
    bool is_table = us_last_page(browser)->kind == US_PAGE_TABLE;
    bool by_self = is_table && browser->order != US_BY_TOTAL;
    char cost[US_NUMBER_SIZE];
    us_put_share(terminal, share(browser, costs->self), is_table && costs->self.samples);
    us_put_char(terminal->sink, ' ');
    us_put_share(terminal, share(browser, costs->total), true);
    struct us_cost shown = by_self ? costs->self : costs->total;
    us_put_format(terminal->sink, " %9s  ",
                  shown.samples ? cost_text(browser, cost, shown.weight) : "");
    us_name_columns_put(columns, terminal, entry->row.cells, COST_COLUMNS);
}

static void put_list_line(struct us_browser *browser, struct us_terminal terminal,
                          const struct us_name_columns *columns, size_t index)
{
    const struct us_page *page = us_last_page(browser);
    /* Reverse video is no colour, so the cursor shows without those too. */
    if (index == page->cursor) {
        us_put_format(terminal.sink, "\033[7m%*s\r", (int)terminal.columns, "");
        terminal.colour = false;
    }
    if (page->kind == US_PAGE_CODE)
        us_put_annotation_row(&terminal, &browser->annotation, index);
    else
        put_entry(browser, &terminal, columns, &browser->entries.items[index]);
    us_put(terminal.sink, index == page->cursor ? "\033[0m" : "");
}

/* Breaks the text at spaces. Returns the number of lines, and with `draws` writes them. */
static size_t put_paragraph(const struct us_terminal *terminal, enum us_style style,
                            const char *text, size_t most, bool draws)
{
    size_t count = 0;
    for (; *text && count < most; count++) {
        char line[1024];
        size_t length = strlen(text);
        const char *space = length > terminal->columns && count + 1 < most
                                ? memrchr(text, ' ', terminal->columns)
                                : NULL;
        length = space ? (size_t)(space - text) : length;
        snprintf(line, sizeof line, "%.*s", (int)length, text);
        if (draws)
            put_line(terminal, style, line);
        text += length + (space != NULL);
    }
    return count;
}

/* What the last lines say. Returns `buffer` or a constant. */
static const char *footer(struct us_browser *browser, char *buffer, size_t size)
{
    const struct us_page *page = us_last_page(browser);
    const struct us_annotation *annotation = &browser->annotation;
    if (browser->shows_help)
        return "Any key goes back.";
    if (*browser->message)
        return browser->message;
    if (browser->is_typing) {
        snprintf(buffer, size, "/%s_", page->search);
        return buffer;
    }
    const struct us_annotated_file *file = annotation->files.count ? annotation->files.items : NULL;
    bool lacks_source = file && file->text.state != US_SOURCE_FOUND;
    snprintf(buffer, size, "%s%s%s%s%s  %s? help  q quit",
             lacks_source ? us_short_path(file->path) : "", lacks_source ? " " : "",
             lacks_source ? us_source_trouble(file->text.state) : "", lacks_source ? ".  " : "",
             page->kind == US_PAGE_CODE    ? "Enter follow  n next hot  c calls  Esc back"
             : page->kind == US_PAGE_CALLS ? "Enter calls  a code  / search  Esc back"
                                           : "Enter calls  a code  / search  s sort",
             browser->is_live ? "p pause  w save  " : "");
    return buffer;
}

static void keep_cursor_in_sight(struct us_browser *browser)
{
    struct us_page *page = us_last_page(browser);
    size_t length = us_page_length(browser), height = browser->height;
    if (page->top + height > length)
        page->top = length > height ? length - height : 0;
    if (page->cursor < page->top)
        page->top = page->cursor;
    if (page->cursor >= page->top + height)
        page->top = page->cursor + 1 - height;
}

void us_browser_draw(struct us_browser *browser, const struct us_terminal *screen,
                     const char *status)
{
    struct us_terminal terminal = *screen;
    terminal.full_names = browser->full_names;
    char buffer[1024];
    const char *last = footer(browser, buffer, sizeof buffer);
    size_t frame =
        HEAD_LINES + put_paragraph(&terminal, US_STYLE_PLAIN, last, MESSAGE_LINES, false);
    browser->height = terminal.row_limit > frame ? terminal.row_limit - frame : 1;
    keep_cursor_in_sight(browser);

    struct us_name_columns columns = {0};
    put_summary(browser, &terminal, status);
    put_subject(browser, &terminal);
    put_titles(browser, &terminal, &columns);
    size_t line = browser->shows_help ? 0
                                      : put_paragraph(&terminal, US_STYLE_PLAIN, browser->obstacle,
                                                      browser->height, true);
    for (size_t top = us_last_page(browser)->top; line < browser->height; line++) {
        if (browser->shows_help && line < US_COUNT_OF(help))
            put_line(&terminal, US_STYLE_PLAIN, help[line]);
        else if (!browser->shows_help && top + line < us_page_length(browser))
            put_list_line(browser, terminal, &columns, top + line);
        else
            us_put_char(terminal.sink, '\n');
    }
    put_paragraph(&terminal, *browser->message ? US_STYLE_YELLOW : US_STYLE_FAINT, last,
                  MESSAGE_LINES, true);
}
