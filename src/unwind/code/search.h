/* Explores the paths from one address, those that pass the fewest calls first: any call may be one
 * that never returns, and what follows it then belongs to something else. */
#ifndef US_UNWIND_CODE_SEARCH_H
#define US_UNWIND_CODE_SEARCH_H

#include "unwind/code/machine.h"
#include "unwind/code/peek.h"

struct us_path {
    struct us_position at;
    struct us_position last_return; /* from a call, if it has passed any */
    uint8_t state;                  /* of the decoder */
    uint8_t condition;              /* one that is known to hold, or US_ALWAYS */
    bool after_call;                /* stands at a return address */
    bool misaligned;                /* has made a call that us_code_misaligns() */
    uint16_t calls;                 /* passed so far */
    uint16_t table_entries;         /* from the last range check; zero if there was none */
    struct us_value call_sp;        /* the highest stack pointer at a call */
    struct us_machine machine;
};

enum us_stop_kind {
    US_STOP_RETURN,
    US_STOP_INDIRECT, /* a jump to an unknown place: a tail call, or a table that we cannot read */
    US_STOP_GOAL,
};

/* Holds until the search goes on. */
struct us_stop {
    enum us_stop_kind kind;
    const struct us_path *path;
    struct us_value target;
};

struct us_search_plan {
    struct us_position start;
    bool start_is_return_address;
    unsigned steps;
    bool avoid_calls;
    bool recall_constants; /* start with those that the instructions just before have loaded */
    bool ignore_data;      /* go on after a call even if a constant seems to follow */
    uint64_t function_end; /* no path runs into this address; zero if unknown */

    /* With a goal, paths stay within [low, high) and make no tail calls. A goal that is a return
     * address is met at its call. Only the first arrival is a stop. */
    bool has_goal, goal_is_return_address;
    uint64_t goal, low, high;
};

/* What a search noticed on the way. */
struct us_search_notes {
    bool prologue_ahead;           /* the first link register was saved in a new frame */
    struct us_position after_exit; /* set by whoever accepts one */
    bool saved_elsewhere;          /* on the way to that exit; see us_machine */
    bool goal_in_probe_loop;
    bool call_past_goal, misaligned_past_goal; /* of the first call once the goal was met */
    bool unsaved_past_goal;                    /* which found the link register unsaved */
    bool frame_past_goal;                      /* code above the goal runs inside a frame */
    struct us_value frame_pointer; /* its value when the stack moved by an unknown amount */
};

enum { US_MAX_PATHS = 192, US_VISITED_SLOTS = 4096 };

/* Large: allocate one, and use it for any number of searches. */
struct us_search {
    const struct us_module *module;
    const struct us_segment *segment;
    struct us_search_plan plan;
    struct us_search_notes notes;
    bool goal_met;
    unsigned steps_left, waiting_count, visited_count;
    struct us_path current, scratch;
    uint8_t
        order[US_MAX_PATHS]; /* indexes of `paths`: the waiting ones, next last; then the free */
    uint32_t visited[US_VISITED_SLOTS];
    struct us_path paths[US_MAX_PATHS];
};

/* The CFA above the stack pointer at a function's entry. */
static inline int32_t us_code_entry_cfa(const struct us_arch *arch)
{
    return arch->lr == US_REG_NONE ? arch->word_size : 0;
}

/* Whether a call at `sp` would break the usual alignment, had the run begun at an entry. */
static inline bool us_code_misaligns(const struct us_arch *arch, struct us_value sp)
{
    enum { USUAL_ALIGNMENT = 16 };
    return us_value_is_from(sp, arch->sp) &&
           ((uint64_t)sp.offset - (uint64_t)us_code_entry_cfa(arch)) % USUAL_ALIGNMENT != 0;
}

static inline unsigned us_code_frame_pointer(const struct us_arch *arch, bool compact)
{
    const struct us_decoder *decoder = arch->decoder;
    return !decoder->looks_compact ? arch->fp : compact ? decoder->compact_fp : decoder->primary_fp;
}

void us_search_start(struct us_search *search, const struct us_module *module,
                     const struct us_search_plan *plan);
/* False when the paths or the steps have run out. */
bool us_search_next(struct us_search *search, struct us_stop *stop);

#endif
