#include "cli/views.h"

#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { USUAL_COLUMNS = 80, USUAL_ROWS = 24, FEWEST_COLUMNS = 50, FEWEST_ROWS = 10, OTHER_ROWS = 8 };

bool cli_has_ending(const char *path, const char *endings)
{
    for (size_t size, length = strlen(path); *endings; endings += size + (endings[size] == ' ')) {
        size = strcspn(endings, " ");
        if (length >= size && strncasecmp(path + length - size, endings, size) == 0)
            return true;
    }
    return false;
}

bool cli_graph_is_svg(const struct cli_call *call, const char *path, bool *is_svg)
{
    *is_svg = cli_has_ending(path, ".svg");
    bool is_picture =
        cli_has_ending(path, ".png .jpg .jpeg .gif .webp .bmp .tif .tiff .pdf .ps .eps .svgz");
    if (!is_picture &&
        !cli_has_ending(path, ".json .jsonl .txt .csv .folded .pb .pprof .gz .zip .data .pftrace"))
        return true;
    cli_usage_error(call, "%s would not be what its name says: a graph is FILE.html or FILE.svg%s",
                    path,
                    is_picture ? ", which rsvg-convert turns into other pictures"
                               : ", and `unspool export` writes other formats");
    return false;
}

bool cli_flag_percent(const struct cli_call *call, const char *name, double *value)
{
    const char *text = cli_flag(call, name);
    if (!text)
        return true;
    char *end;
    *value = strtod(text, &end);
    if (end != text && !end[*end == '%'] && isfinite(*value) && *value >= 0)
        return true;
    cli_usage_error(call, "--%s wants a percentage, such as 5 or 0.5, not '%s'", name, text);
    return false;
}

static void measure(struct us_terminal *terminal)
{
    struct winsize size = {0};
    (void)ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    size_t columns = size.ws_col ? size.ws_col : USUAL_COLUMNS;
    size_t rows = size.ws_row ? size.ws_row : USUAL_ROWS;
    terminal->columns = columns < FEWEST_COLUMNS ? FEWEST_COLUMNS : columns;
    terminal->row_limit = rows < FEWEST_ROWS + OTHER_ROWS ? FEWEST_ROWS : rows - OTHER_ROWS;

    const char *no_colour = getenv("NO_COLOR"), *kind = getenv("TERM");
    terminal->colour = !(no_colour && *no_colour) && !(kind && strcmp(kind, "dumb") == 0);
    terminal->unicode = setlocale(LC_CTYPE, "") && strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

bool cli_terminal(const struct cli_call *call, struct us_terminal *terminal)
{
    *terminal = (struct us_terminal){0};
    if (isatty(STDOUT_FILENO))
        measure(terminal);
    terminal->full_names = cli_flag(call, "full-names");
    if (terminal->full_names)
        terminal->columns = 0;
    uint64_t limit = terminal->row_limit;
    if (!cli_flag_number(call, "limit", 0, UINT32_MAX, &limit))
        return false;
    terminal->row_limit = (size_t)limit;
    return true;
}
