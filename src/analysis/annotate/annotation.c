#include "analysis/annotate/annotation.h"

/* Instructions that are kept on either side of a costly one. */
enum { CONTEXT = 8 };

uint32_t us_instruction_at(const struct us_annotation *annotation, const struct us_piece *piece,
                           uint64_t address)
{
    const struct us_instruction *all = annotation->instructions.items;
    size_t low = piece->first, high = piece->end;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (all[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low > piece->first && address - all[low - 1].address < all[low - 1].size
               ? (uint32_t)low - 1
               : US_NONE;
}

/* The costliest instruction stays, however high the limit. */
static double least_weight(const struct us_annotation *annotation, double percent)
{
    uint64_t most = 0;
    for (size_t i = 0; i < annotation->instructions.count; i++)
        if (annotation->instructions.items[i].costs.total.weight > most)
            most = annotation->instructions.items[i].costs.total.weight;
    double least = percent / 100 * (double)annotation->costs.total.weight;
    return least < (double)most ? least : (double)most;
}

static void leave_out_cheap(struct us_annotation *annotation, const struct us_piece *piece,
                            double least)
{
    struct us_instruction *all = annotation->instructions.items;
    size_t kept_to = 0;
    for (size_t ahead = piece->first; ahead < piece->end + CONTEXT; ahead++) {
        if (ahead < piece->end && (double)all[ahead].costs.total.weight >= least)
            kept_to = ahead + 2 * CONTEXT + 1;
        if (ahead >= piece->first + CONTEXT && ahead >= kept_to)
            all[ahead - CONTEXT].row = US_NONE;
    }
}

struct layout {
    struct us_annotation *annotation;
    const struct us_tally *tally;
    const struct us_annotation_options *options;
    struct us_strings paths; /* numbered as the files are */
};

static bool add_row(struct us_annotation *annotation, enum us_annotation_row_kind kind, size_t item)
{
    return us_vec_push(&annotation->rows,
                       (struct us_annotation_row){.kind = kind, .item = (uint32_t)item});
}

static bool add_source_row(struct layout *layout, const struct us_piece *piece,
                           const struct us_instruction *instruction, uint32_t depth)
{
    struct us_annotation *annotation = layout->annotation;
    const struct us_line *line = &instruction->lines[instruction->line_count - 1 - depth];
    struct us_annotation_row row = {US_ROW_SOURCE, US_NONE, .line = line, .depth = depth};
    if (!line->file)
        return !depth || us_vec_push(&annotation->rows, row);
    row.item = us_strings_number(&layout->paths, line->file, strlen(line->file));
    if (row.item == annotation->files.count) {
        struct us_location location = {.binary = piece->location->binary,
                                       .code.address = instruction->address,
                                       .lines = instruction->lines,
                                       .line_count = instruction->line_count};
        if (!us_vec_push(&annotation->files, (struct us_annotated_file){.path = line->file}) ||
            (!layout->options->no_text &&
             !us_source_text_open(&annotation->files.items[row.item].text, layout->tally, &location,
                                  line, line->line, layout->options->places)))
            return false;
    }
    return row.item != US_NONE && us_vec_push(&annotation->rows, row);
}

/* How many of their lines two instructions share, from the outermost on. */
static uint32_t shared_depth(const struct us_instruction *left, const struct us_instruction *right)
{
    uint32_t depth = 0;
    for (; left && depth < left->line_count && depth < right->line_count; depth++) {
        const struct us_line *first = &left->lines[left->line_count - 1 - depth];
        const struct us_line *second = &right->lines[right->line_count - 1 - depth];
        if (first->line != second->line || first->file != second->file ||
            first->mangled != second->mangled)
            break;
    }
    /* Back from an inlined call, the line that made it is shown again. */
    return depth - (left && depth == right->line_count && left->line_count > depth);
}

static bool add_piece(struct layout *layout, size_t index)
{
    struct us_annotation *annotation = layout->annotation;
    const struct us_piece *piece = &annotation->pieces.items[index];
    const struct us_instruction *last = NULL;
    for (size_t i = piece->first; i < piece->end; i++) {
        struct us_instruction *instruction = &annotation->instructions.items[i];
        if (instruction->row == US_NONE)
            continue;
        if ((!last && !add_row(annotation, US_ROW_PIECE, index)) ||
            (last && last + 1 != instruction && !add_row(annotation, US_ROW_GAP, 0)))
            return false;
        for (uint32_t depth = shared_depth(last, instruction);
             !layout->options->no_source && depth < instruction->line_count; depth++)
            if (!add_source_row(layout, piece, instruction, depth))
                return false;
        instruction->row = (uint32_t)annotation->rows.count;
        if (!add_row(annotation, US_ROW_INSTRUCTION, i))
            return false;
        last = instruction;
    }
    return true;
}

/* In rows. All the jumps to one target share an arrow. */
struct jump {
    uint32_t from, to;
    uint32_t top, bottom; /* of the arrow */
};

typedef US_VEC(struct jump) jump_list;

static int by_target(const void *left_pointer, const void *right_pointer)
{
    const struct jump *left = left_pointer, *right = right_pointer;
    return (left->to > right->to) - (left->to < right->to);
}

static int by_length(const void *left_pointer, const void *right_pointer)
{
    const struct jump *left = left_pointer, *right = right_pointer;
    uint32_t first = left->bottom - left->top, second = right->bottom - right->top;
    return first != second ? (first > second) - (first < second) : by_target(left, right);
}

static bool find_jumps(const struct us_annotation *annotation, const struct us_piece *piece,
                       jump_list *jumps)
{
    const struct us_instruction *all = annotation->instructions.items;
    for (size_t i = piece->first; i < piece->end; i++) {
        uint32_t target = all[i].transfer == US_JUMP
                              ? us_instruction_at(annotation, piece, all[i].target)
                              : US_NONE;
        uint32_t from = all[i].row, to = target == US_NONE ? US_NONE : all[target].row;
        if (from != US_NONE && to != US_NONE &&
            !us_vec_push(jumps,
                         (struct jump){from, to, from < to ? from : to, from < to ? to : from}))
            return false;
    }
    return true;
}

/* Takes the innermost lane that is free all along. Returns its bit, or zero. */
static uint8_t take_lane(struct us_annotation *annotation, const struct jump *jump)
{
    struct us_annotation_row *rows = annotation->rows.items;
    unsigned free_lanes = (1U << US_LANES) - 1;
    for (uint32_t row = jump->top; row <= jump->bottom && free_lanes; row++)
        free_lanes &= ~(unsigned)(rows[row].up | rows[row].down);
    uint8_t lane = (uint8_t)(free_lanes & -free_lanes);
    for (uint32_t row = jump->top; lane && row < jump->bottom; row++) {
        rows[row].down |= lane;
        rows[row + 1].up |= lane;
    }
    while (lane >> annotation->lanes)
        annotation->lanes++;
    return lane;
}

static void draw_arrows(struct us_annotation *annotation, struct jump *jumps, size_t count)
{
    qsort(jumps, count, sizeof *jumps, by_target);
    for (size_t first = 0, end = 0; first < count; first = end) {
        struct jump whole = jumps[first];
        for (; end < count && jumps[end].to == whole.to; end++) {
            whole.top = jumps[end].top < whole.top ? jumps[end].top : whole.top;
            whole.bottom = jumps[end].bottom > whole.bottom ? jumps[end].bottom : whole.bottom;
        }
        for (size_t i = first; i < end; i++)
            jumps[i] = (struct jump){jumps[i].from, whole.to, whole.top, whole.bottom};
    }
    qsort(jumps, count, sizeof *jumps, by_length);
    uint8_t lane = 0;
    for (size_t i = 0; i < count; i++) {
        if (!i || jumps[i].to != jumps[i - 1].to)
            lane = take_lane(annotation, &jumps[i]);
        annotation->rows.items[jumps[i].from].turns |= lane;
        annotation->rows.items[jumps[i].to].turns |= lane;
        annotation->rows.items[jumps[i].to].is_target = true;
    }
}

bool us_annotation_lay_out(struct us_annotation *annotation, const struct us_tally *tally,
                           const struct us_annotation_options *options)
{
    struct layout layout = {annotation, tally, .options = options};
    jump_list jumps = {0};
    bool done = true;
    double least = least_weight(annotation, options->least_percent);
    if (options->most_instructions && annotation->instructions.count > options->most_instructions &&
        least < 1)
        least = 1;
    for (size_t i = 0; done && i < annotation->pieces.count; i++) {
        if (least > 0)
            leave_out_cheap(annotation, &annotation->pieces.items[i], least);
        done =
            add_piece(&layout, i) && find_jumps(annotation, &annotation->pieces.items[i], &jumps);
    }
    if (done && jumps.count)
        draw_arrows(annotation, jumps.items, jumps.count);
    us_vec_free(&jumps);
    us_strings_free(&layout.paths);
    return done;
}

void us_annotation_free(struct us_annotation *annotation)
{
    for (size_t i = 0; i < annotation->files.count; i++)
        us_source_text_close(&annotation->files.items[i].text);
    us_vec_free(&annotation->files);
    us_vec_free(&annotation->pieces);
    us_vec_free(&annotation->instructions);
    us_vec_free(&annotation->rows);
    us_vec_free(&annotation->charges);
    us_namer_free(&annotation->namer);
    *annotation = (struct us_annotation){0};
}
