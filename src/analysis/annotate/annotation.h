/* A function's instructions with their costs, source lines, inlined calls and jumps, as rows that
 * any view can draw. */
#ifndef US_ANALYSIS_ANNOTATE_ANNOTATION_H
#define US_ANALYSIS_ANNOTATE_ANNOTATION_H

#include "analysis/annotate/instructions.h"
#include "analysis/source_text.h"

/* A stretch of code with samples of the function: its body, a part or a clone, or another function
 * into which it was inlined. */
struct us_piece {
    const struct us_location *location; /* one in it */
    const char *name;                   /* of the physical function */
    bool is_host;                       /* only some of it is the function's */
    uint64_t start, least_size;
    struct us_cost cost;
    size_t first, end; /* of its instructions */
};

struct us_annotated_file {
    const char *path;
    struct us_source_text text;
};

enum us_annotation_row_kind { US_ROW_PIECE, US_ROW_SOURCE, US_ROW_INSTRUCTION, US_ROW_GAP };

enum { US_LANES = 6 };

struct us_annotation_row {
    enum us_annotation_row_kind kind;
    uint32_t item;              /* the piece, the file (or US_NONE), or the instruction */
    const struct us_line *line; /* of a source row */
    uint32_t depth;             /* of that line, in inlined calls */
    /* Bit n is about lane n, counting outwards from the instructions: an arrow there goes on to the
     * row above, to the row below, or turns to this instruction. */
    uint8_t up, down, turns;
    bool is_target;
};

struct us_annotation_options {
    struct us_source_places places;
    double least_percent; /* of the function: keep only what is near instructions that cost it */
    size_t most_instructions; /* past this many, keep only what is near a sample; zero is any */
    bool no_source;
    bool no_text; /* source lines are only named, and no file is read */
    /* For a view that filters the samples itself: lists the charges. The costs are then those of
     * all events together, and tell only what was sampled. */
    bool by_row;
};

/* The stack of one of the tally's rows passes an instruction, or ends there. */
struct us_charge {
    uint32_t row;
    uint32_t instruction; /* US_NONE if it passes the function at an unknown one */
    bool is_self;
};

struct us_annotation {
    struct us_costs costs;          /* of the function; its inlined calls count as self */
    US_VEC(struct us_piece) pieces; /* the heaviest first */
    us_instructions instructions;
    US_VEC(struct us_annotated_file) files;
    US_VEC(struct us_annotation_row) rows;
    US_VEC(struct us_charge) charges; /* in the order of their rows */
    unsigned lanes;                   /* in use */
    struct us_namer namer;
};

/* The instruction of a piece that holds an address; US_NONE when none does. */
uint32_t us_instruction_at(const struct us_annotation *annotation, const struct us_piece *piece,
                           uint64_t address);
/* Makes the rows of the instructions whose `row` is not US_NONE. False when memory runs out. */
bool us_annotation_lay_out(struct us_annotation *annotation, const struct us_tally *tally,
                           const struct us_annotation_options *options);
void us_annotation_free(struct us_annotation *annotation);

#endif
