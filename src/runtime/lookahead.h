/* Generated code has no unwind tables, and a sample may find its frame half built. This runs the
 * next few instructions on the sample's registers and stack, until the frame's state is plain. */
#ifndef US_RUNTIME_LOOKAHEAD_H
#define US_RUNTIME_LOOKAHEAD_H

#include "runtime/remote.h"
#include "unwind/stack.h"

enum us_lookahead_end {
    US_AHEAD_UNDECIDED, /* out of steps, or of instructions */
    US_AHEAD_ARRIVED,   /* at `until` */
    US_AHEAD_ENTERED,   /* the frame pointer was just set from SP */
    US_AHEAD_FRAMED,    /* it was just restored, or a call was made: there is a frame */
    US_AHEAD_LEFT,      /* by a return, or a jump through a register: `regs.pc` is where to */
    US_AHEAD_JUMPED,    /* straight out of the code: `regs.pc` is where to */
    US_AHEAD_LOST,      /* by a jump to somewhere unknown */
};

enum { US_LOOKAHEAD_STORES = 48 };

struct us_lookahead {
    /* Set these, and zero the rest. */
    const struct us_snapshot *snapshot;
    struct us_remote *remote;
    uint64_t start, end; /* of the code */
    uint64_t found_at;   /* since when that code has been there, or zero */
    uint64_t until;      /* or zero */
    unsigned steps;      /* a rise of SP earns a few more, so that no epilogue is left halfway */
    bool stops_at_entry, stops_if_framed;
    bool passes_calls;   /* a call is not taken for a sign of a frame */
    bool branches_first; /* a branch is taken when it is first met, not the second time */

    struct us_regs regs; /* at the end */
    bool has_returned;   /* it left by a return; with `stops_if_framed`, SP may be unknown */
    uint64_t highest_sp;
    uint64_t loaded; /* a bit for each register that was last set from memory */
    unsigned taken;  /* steps */
    struct {
        uint64_t address, value;
        bool known;
    } stores[US_LOOKAHEAD_STORES];
    size_t store_count;
};

enum us_lookahead_end us_look_ahead(struct us_lookahead *ahead, const struct us_regs *regs);
/* A word of the stack as it would be at the end. */
bool us_lookahead_read(const struct us_lookahead *ahead, uint64_t address, uint64_t *value);

/* Whether a call ends at `address` of the process. */
bool us_remote_follows_call(struct us_remote *remote, const struct us_arch *arch, uint64_t address);

#endif
