#include "output/text/annotation.h"

#include "analysis/annotate/annotate.h"
#include "analysis/function_search.h"
#include "output/escape.h"
#include "output/units.h"

#include <inttypes.h>

enum { COST_COLUMNS = 7 + 1 + 7 + 1, ADDRESS_COLUMNS = 8, DEEPEST_INDENT = 8, HOTTEST = 3 };

/* Writes cells one after the other, and cuts the line to the terminal's width. */
struct pen {
    const struct us_terminal *terminal;
    size_t column;
};

static void put(struct pen *pen, const char *text, enum us_cell_kind kind)
{
    size_t columns = pen->terminal->columns;
    if (!columns || pen->column + 2 < columns)
        pen->column += us_put_cell(pen->terminal, (struct us_cell){text, kind},
                                   columns ? columns - pen->column : 0);
}

static void put_text(struct pen *pen, const char *text)
{
    put(pen, text, US_CELL_TEXT);
}

static void end_line(const struct us_terminal *terminal)
{
    us_put_style(terminal, US_STYLE_PLAIN);
    us_put_char(terminal->sink, '\n');
}

static void put_arrows(struct pen *pen, const struct us_annotation_row *row, unsigned lanes)
{
    /* By the sides that a line leaves through: up, down, left and right, from bit 0. */
    static const char *const shapes[] = {" ", "│", "│", "│", " ", " ", " ", " ",
                                         "─", "└", "┌", "├", "─", "┴", "┬", "┼"};
    static const char plain[] = " |||    -+++-+++";
    const struct us_terminal *terminal = pen->terminal;
    bool across = false;
    for (unsigned lane = lanes; lane-- > 0;) {
        bool turns = row->turns >> lane & 1;
        unsigned upright = (row->up >> lane & 1U) | (row->down >> lane & 1U) << 1;
        /* Arrows that only cross do not join. */
        unsigned sides = !turns && across ? 12 : upright | (across ? 4 : 0) | (turns ? 8 : 0);
        across |= turns;
        us_put(terminal->sink, terminal->unicode ? shapes[sides] : (char[]){plain[sides], '\0'});
    }
    us_put(terminal->sink, row->is_target      ? "> "
                           : !across           ? "  "
                           : terminal->unicode ? "─ "
                                               : "- ");
    pen->column += lanes + 2;
}

static int address_width(const struct us_annotation *annotation)
{
    return annotation->instructions.items->address >> 32 ? 2 * ADDRESS_COLUMNS : ADDRESS_COLUMNS;
}

static void put_instruction(struct pen *pen, const struct us_instruction *instruction)
{
    put_text(pen, instruction->text);
    if (instruction->target_name) {
        put_text(pen, " <");
        put(pen, instruction->target_name, US_CELL_FUNCTION);
        put_text(pen, ">");
    }
}

static void put_place(struct pen *pen, const struct us_line *line)
{
    char number[US_NUMBER_SIZE];
    snprintf(number, sizeof number, ":%" PRIu32, line->line);
    put_text(pen, us_short_path(line->file));
    put_text(pen, line->line ? number : "");
}

static void put_source(struct pen *pen, const struct us_annotation *annotation,
                       const struct us_annotation_row *row)
{
    us_put_style(pen->terminal, US_STYLE_GREEN);
    for (uint32_t i = 0; i < row->depth && i < DEEPEST_INDENT; i++)
        put_text(pen, "  ");
    if (row->depth) {
        put(pen, row->line->label->text, US_CELL_FUNCTION);
        put_text(pen, row->item == US_NONE ? " (inlined)" : " (inlined) ");
    }
    if (row->item == US_NONE)
        return;
    put_place(pen, row->line);
    char buffer[US_SOURCE_LINE_SIZE];
    const char *text =
        us_source_text_line(&annotation->files.items[row->item].text, row->line->line, buffer);
    if (text) {
        put_text(pen, "  ");
        put_text(pen, text + strspn(text, " "));
    }
}

static void put_piece(struct pen *pen, const struct us_annotation *annotation,
                      const struct us_piece *piece)
{
    const char *symbol = us_location_physical(piece->location)->mangled;
    const char *suffix = symbol && symbol[0] ? strchr(symbol + 1, '.') : NULL;
    us_put_style(pen->terminal, US_STYLE_BOLD);
    put_text(pen, piece->is_host ? "inlined into " : "");
    put(pen, piece->name, US_CELL_FUNCTION);
    /* What tells a function's parts and clones apart. */
    if (annotation->pieces.count > 1 && suffix && !strstr(piece->name, "."))
        put_text(pen, suffix);
    put_text(pen, ", in ");
    put(pen, piece->location->binary->name, US_CELL_PATH);
}

static void put_share(const struct us_terminal *terminal, const struct us_annotation *annotation,
                      struct us_cost cost)
{
    us_put_share(terminal, us_percent((double)cost.weight, (double)annotation->costs.total.weight),
                 cost.samples);
    us_put_char(terminal->sink, ' ');
}

static struct pen put_margin(const struct us_terminal *terminal,
                             const struct us_annotation *annotation,
                             const struct us_instruction *instruction)
{
    int width = address_width(annotation);
    if (instruction) {
        put_share(terminal, annotation, instruction->costs.total);
        put_share(terminal, annotation, instruction->costs.self);
        us_put_format(terminal->sink, "%*" PRIx64 " ", width, instruction->address);
    } else {
        us_put_format(terminal->sink, "%*s", COST_COLUMNS + width + 1, "");
    }
    return (struct pen){terminal, COST_COLUMNS + (size_t)width + 1};
}

void us_put_annotation_titles(const struct us_terminal *terminal)
{
    us_put_style(terminal, US_STYLE_BOLD);
    us_put_format(terminal->sink, "%7s %7s %*s", "Total", "Self", ADDRESS_COLUMNS, "Address");
    end_line(terminal);
}

static const struct us_instruction *instruction_of(const struct us_annotation *annotation,
                                                   const struct us_annotation_row *row)
{
    return row->kind == US_ROW_INSTRUCTION ? &annotation->instructions.items[row->item] : NULL;
}

static void put_code(struct pen *pen, const struct us_annotation *annotation,
                     const struct us_annotation_row *row)
{
    if (row->kind == US_ROW_PIECE) {
        put_piece(pen, annotation, &annotation->pieces.items[row->item]);
        return;
    }
    put_arrows(pen, row, annotation->lanes);
    if (row->kind == US_ROW_SOURCE) {
        put_source(pen, annotation, row);
        return;
    }
    put_text(pen, row->kind == US_ROW_GAP ? "  ..." : "  ");
    if (row->kind == US_ROW_INSTRUCTION)
        put_instruction(pen, instruction_of(annotation, row));
}

void us_put_annotation_code(const struct us_terminal *terminal,
                            const struct us_annotation *annotation, size_t index)
{
    put_code(&(struct pen){terminal, 0}, annotation, &annotation->rows.items[index]);
}

void us_put_annotation_row(const struct us_terminal *terminal,
                           const struct us_annotation *annotation, size_t index)
{
    const struct us_annotation_row *row = &annotation->rows.items[index];
    struct pen pen = {terminal, 0};
    if (row->kind != US_ROW_PIECE)
        pen = put_margin(terminal, annotation, instruction_of(annotation, row));
    put_code(&pen, annotation, row);
    end_line(terminal);
}

/* The one that comes after `last` when the costliest come first; null when no other has a cost. */
static const struct us_instruction *next_hottest(const struct us_annotation *annotation,
                                                 const struct us_instruction *last)
{
    const struct us_instruction *best = NULL;
    bool passed = false;
    for (size_t i = 0; i < annotation->rows.count; i++) {
        const struct us_annotation_row *row = &annotation->rows.items[i];
        if (row->kind != US_ROW_INSTRUCTION)
            continue;
        const struct us_instruction *at = &annotation->instructions.items[row->item];
        uint64_t weight = at->costs.total.weight;
        if (weight > (best ? best->costs.total.weight : 0) &&
            (!last || weight < last->costs.total.weight ||
             (passed && weight == last->costs.total.weight)))
            best = at;
        passed |= at == last;
    }
    return best;
}

static void put_ending(const struct us_terminal *terminal, const struct us_annotation *annotation)
{
    const struct us_instruction *hot = NULL;
    for (size_t i = 0; i < HOTTEST && (hot = next_hottest(annotation, hot)); i++) {
        us_put(terminal->sink, i ? "" : "\nThe costliest:\n");
        struct pen pen = put_margin(terminal, annotation, hot);
        put_text(&pen, " ");
        put_instruction(&pen, hot);
        if (hot->lines->file) {
            put_text(&pen, "   ");
            put_place(&pen, hot->lines);
        }
        end_line(terminal);
    }
    for (size_t i = 0; i < annotation->files.count; i++) {
        const struct us_annotated_file *file = &annotation->files.items[i];
        if (file->text.state == US_SOURCE_FOUND)
            continue;
        us_put_text(terminal->sink, file->path);
        us_put_format(terminal->sink, " %s.\n", us_source_trouble(file->text.state));
    }
}

static void put_annotation(const struct us_terminal *terminal, const struct us_tally *tally,
                           const struct us_annotation *annotation, const char *name)
{
    char cost[US_NUMBER_SIZE], samples[US_NUMBER_SIZE];
    const struct us_event *event = us_shown_event(tally);
    us_put_style(terminal, US_STYLE_BOLD);
    put(&(struct pen){terminal, 0}, name, US_CELL_FUNCTION);
    end_line(terminal);
    us_put_format(
        terminal->sink, "%s in %s samples, %.2f%% of ",
        us_format_cost(cost, (double)annotation->costs.total.weight, us_event_counts_time(event)),
        us_format_count(samples, annotation->costs.total.samples),
        us_percent((double)annotation->costs.total.weight, (double)tally->weight));
    us_put_text(terminal->sink, event->name);
    us_put(terminal->sink, ". The shares below are of that.\n\n");
    us_put_annotation_titles(terminal);
    for (size_t i = 0; i < annotation->rows.count; i++) {
        us_put(terminal->sink, i && annotation->rows.items[i].kind == US_ROW_PIECE ? "\n" : "");
        us_put_annotation_row(terminal, annotation, i);
    }
    put_ending(terminal, annotation);
}

bool us_write_annotation(const struct us_tally *tally, const char *name,
                         const struct us_annotation_options *options,
                         const struct us_terminal *terminal, struct us_error *error)
{
    struct us_calltree tree;
    struct us_annotation annotation = {0};
    struct us_costs *costs = us_calltree_build(&tree, tally, (struct us_calltree_options){0});
    struct us_costs *sums = costs ? us_calltree_function_costs(&tree, costs) : NULL;
    free(costs);
    uint32_t heaviest;
    bool *chosen = sums || us_fail_memory(error)
                       ? us_find_function(&tree, sums, name, &heaviest, error)
                       : NULL;
    bool done = chosen && us_annotate(&annotation, tally, &tree, chosen, options, error);
    if (done)
        put_annotation(terminal, tally, &annotation,
                       us_calltree_text(&tree, tree.functions.items[heaviest].name));
    us_annotation_free(&annotation);
    free(chosen);
    free(sums);
    us_calltree_free(&tree);
    return done;
}
