/* Code that a program generates can be walked by whoever knows the generator's conventions. The
 * unwinder knows none: it asks a guide before each step, and trusts the answer. */
#ifndef US_UNWIND_GUIDE_H
#define US_UNWIND_GUIDE_H

#include "unwind/stack.h"

enum us_guidance {
    US_GUIDE_PASSES, /* the frame is none of its business */
    US_GUIDE_STEPPED,
    US_GUIDE_STUCK,
    US_GUIDE_TRUNCATED,      /* the caller lies beyond the dump */
    US_GUIDE_LACKS_REGISTER, /* only if `regs_were_dropped`; it is then asked again */
};

struct us_guide_step {
    const struct us_snapshot *snapshot;
    const struct us_frame *frame;
    const struct us_regs *regs; /* of `frame`; PC and SP are among them */
    /* Comes empty. A step sets at least its PC and a higher SP, or at an exact frame the same. With
     * US_GUIDE_TRUNCATED, the SP is how far the dump would have to reach. */
    struct us_regs *caller;
    bool regs_were_dropped; /* for speed, so more of `regs` could be known */
};

struct us_guide {
    enum us_guidance (*step)(void *context, const struct us_guide_step *step);
    /* Whether a frame in a binary is generated code all the same. Null if none is. */
    bool (*claims)(void *context, const struct us_snapshot *snapshot, const struct us_frame *frame);
    void *context;
};

struct us_unwinder;

/* From here on, us_unwind() asks `guide`, which it borrows. */
void us_unwinder_set_guide(struct us_unwinder *unwinder, const struct us_guide *guide);

#endif
