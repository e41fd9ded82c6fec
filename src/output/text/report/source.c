/* A function's source, with the cost of each line. */
#include "output/text/report/parts.h"

#include "analysis/source_text.h"

#include <inttypes.h>

/* Lines around a costly one; and a gap of up to twice that is shown rather than skipped. */
enum { CONTEXT = 4, MARGIN_COLUMNS = 7 + 8 + 7 + 2 };

struct line {
    uint32_t file, number;
    struct us_costs costs;
};

struct lines {
    US_VEC(struct line) all;
    struct us_map numbers;
};

static int compare_lines(const void *left_pointer, const void *right_pointer)
{
    const struct line *left = left_pointer, *right = right_pointer;
    if (left->file != right->file)
        return left->file < right->file ? -1 : 1;
    return (left->number > right->number) - (left->number < right->number);
}

/* The first group is everything else. */
static bool group_nodes(const struct us_report *report, struct lines *lines, uint32_t *groups)
{
    for (uint32_t node = 0; node < report->tree.trie.nodes.count; node++) {
        if (!us_report_is_chosen(report, node))
            continue;
        const struct us_call_site *site = us_calltree_site(&report->tree, node);
        uint32_t *group = us_map_at(&lines->numbers, site->file, site->line);
        if (!group)
            return false;
        if (*group == US_NONE) {
            if (!us_vec_push(&lines->all, (struct line){.file = site->file, .number = site->line}))
                return false;
            *group = (uint32_t)lines->all.count;
        }
        groups[node] = *group;
    }
    return true;
}

static bool find_lines(const struct us_report *report, struct lines *lines)
{
    uint32_t *groups = calloc(report->tree.trie.nodes.count, sizeof *groups);
    struct us_costs *sums =
        groups && group_nodes(report, lines, groups)
            ? us_trie_group(&report->tree.trie, report->costs, groups, lines->all.count + 1)
            : NULL;
    bool found = sums;
    for (size_t i = 0; found && i < lines->all.count; i++)
        lines->all.items[i].costs = sums[i + 1];
    if (lines->all.count)
        qsort(lines->all.items, lines->all.count, sizeof *lines->all.items, compare_lines);
    free(sums);
    free(groups);
    return found;
}

static void put_line(const struct us_report *report, const struct line *line, const char *text)
{
    const struct us_terminal *terminal = report->terminal;
    const struct us_costs *costs = &line->costs;
    us_put_share(terminal, us_report_percent(report, costs->total), costs->total.samples);
    us_put_char(terminal->sink, ' ');
    us_put_share(terminal, us_report_percent(report, costs->self), costs->self.samples);
    if (!costs->total.samples)
        us_put_style(terminal, US_STYLE_FAINT);
    us_put_format(terminal->sink, " %6" PRIu32 "%s", line->number, *text ? "  " : "");
    us_put_cell(terminal, (struct us_cell){text, US_CELL_TEXT},
                us_terminal_room(terminal, MARGIN_COLUMNS));
    us_put_style(terminal, US_STYLE_PLAIN);
    us_put_char(terminal->sink, '\n');
}

/* Shows the lines from `first` up to `end`, none of which has a cost. */
static void put_context(const struct us_report *report, const struct us_source_text *file,
                        uint64_t first, uint64_t end)
{
    char buffer[US_SOURCE_LINE_SIZE];
    for (uint64_t number = first; number < end && us_source_text_line(file, number, buffer);
         number++)
        put_line(report, &(struct line){.number = (uint32_t)number}, buffer);
}

/* A frame of the subject that is in the file. */
static const struct us_line *find_frame(const struct us_report *report, const char *path,
                                        const struct us_location **location)
{
    const struct us_calltree *tree = &report->tree;
    const char *name = NULL;
    for (size_t i = 0; i < tree->sites.count && !name; i++) {
        const struct us_call_site *site = &tree->sites.items[i];
        if (report->chosen[site->function] && us_calltree_text(tree, site->file) == path)
            name = us_calltree_text(tree, tree->functions.items[site->function].name);
    }
    for (size_t i = 0; name && i < report->tally->location_count; i++) {
        *location = &report->tally->locations[i];
        for (const struct us_line *line = (*location)->lines;
             line <= us_location_physical(*location); line++)
            if (line->file && strcmp(line->file, path) == 0 && strcmp(line->label->text, name) == 0)
                return line;
    }
    return NULL;
}

static bool put_file(const struct us_report *report, const struct line *lines, size_t count)
{
    const struct us_terminal *terminal = report->terminal;
    const char *path = us_calltree_text(&report->tree, lines->file);
    const struct us_location *location;
    const struct us_line *frame = find_frame(report, path, &location);
    struct us_source_places places = {report->options->source_dir, report->options->symfs};
    struct us_source_text file = {0};
    bool has_memory = !frame || us_source_text_open(&file, report->tally, location, frame,
                                                    lines[count - 1].number, places);
    bool found = file.state == US_SOURCE_FOUND;
    us_put_style(terminal, US_STYLE_BOLD);
    us_put_format(terminal->sink, "%7s %7s %6s  ", "Total", "Self", "Line");
    us_put_cell(terminal, (struct us_cell){*path ? path : "[no file]", US_CELL_PATH},
                us_terminal_room(terminal, MARGIN_COLUMNS));
    us_put_style(terminal, US_STYLE_PLAIN);
    us_put_char(terminal->sink, '\n');

    uint64_t next = 1; /* the first line not yet shown */
    for (const struct line *line = lines; line < lines + count; line++) {
        if (line->number == 0) {
            put_line(report, line, "[code that belongs to no line]");
            continue;
        }
        uint64_t from = line->number > CONTEXT ? line->number - CONTEXT : 1;
        if (found && next > 1 && from > next + 2 * CONTEXT) {
            put_context(report, &file, next, next + CONTEXT);
            us_put_format(terminal->sink, "%*s\n", MARGIN_COLUMNS - 2, "...");
        } else if (next > 1) {
            from = next;
        }
        put_context(report, &file, from, line->number);
        char buffer[US_SOURCE_LINE_SIZE];
        put_line(report, line, us_source_text_line(&file, line->number, buffer) ? buffer : "");
        next = (uint64_t)line->number + 1;
    }
    if (next > 1)
        put_context(report, &file, next, next + CONTEXT);
    if (!found && next > 1)
        us_put_format(terminal->sink, "This file %s.\n", us_source_trouble(file.state));
    us_source_text_close(&file);
    return has_memory;
}

bool us_put_report_source(const struct us_report *report)
{
    struct lines lines = {0};
    bool found = find_lines(report, &lines);
    for (size_t first = 0, end = 0; found && first < lines.all.count; first = end) {
        while (end < lines.all.count && lines.all.items[end].file == lines.all.items[first].file)
            end++;
        us_put(report->terminal->sink, first ? "\n" : "");
        found = put_file(report, &lines.all.items[first], end - first);
    }
    us_vec_free(&lines.all);
    us_map_free(&lines.numbers);
    return found;
}
