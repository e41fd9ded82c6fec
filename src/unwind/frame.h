/* Questions about one frame, for the walk and for the repair of recorded chains. */
#ifndef US_UNWIND_FRAME_H
#define US_UNWIND_FRAME_H

#include "unwind/root.h"
#include "unwind/stack.h"

struct us_unwinder;

/* A return address without its pointer-authentication bits. The Thumb bit stays. */
uint64_t us_strip_signature(const struct us_snapshot *snapshot, uint64_t address);

/* The best rule for `frame`, through the cache. `isa` is what the frame's raw address told, if
 * anything. False when the frame is in no binary, or when neither tables nor code give a rule. */
bool us_frame_rule(struct us_unwinder *unwinder, const struct us_frame *frame, enum us_isa isa,
                   struct us_rule *rule);

/* What the code at `frame` shows of its being the entry of a process, a thread or a fiber. */
enum us_root us_frame_root(struct us_unwinder *unwinder, const struct us_frame *frame,
                           enum us_isa isa);

/* Whether a call precedes `frame`, which is a return address. False when it is in no binary. */
bool us_frame_follows_call(struct us_unwinder *unwinder, const struct us_frame *frame,
                           enum us_isa isa);

/* The instruction set that a raw return address selects. */
static inline enum us_isa us_return_isa(const struct us_arch *arch, uint64_t address)
{
    if (!us_has_compact_bit(arch))
        return US_ISA_UNKNOWN;
    return address & 1 ? US_ISA_COMPACT : US_ISA_PRIMARY;
}

#endif
