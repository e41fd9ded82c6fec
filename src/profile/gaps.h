/* What views show where a stack is known to skip a caller, so that they draw no call that was never
 * made. The next return address follows the call to the skipped function, and mostly names it. */
#ifndef US_PROFILE_GAPS_H
#define US_PROFILE_GAPS_H

#include "base/map.h"
#include "base/vec.h"
#include "pipeline/sample.h"
#include "profile/calls.h"

/* The `via` of a frame that fills a gap. No sample has one. */
enum { US_VIA_INFERRED = US_VIA_COUNT };

/* Between two frames, from the outer one inwards. */
struct us_filling {
    bool is_inferred; /* first comes `inferred` */
    bool is_missing;  /* then functions that nothing names */
    struct us_frame inferred;
};

/* Remembers the answers, for one thread and while the binaries live. Start it zeroed. */
struct us_gaps {
    struct us_call_notes notes;
    struct us_map numbers;
    US_VEC(struct us_call_path) paths;
    US_VEC(struct us_frame) frames;
};

void us_gaps_free(struct us_gaps *gaps);

/* What lies between `outer`, whose `callee_skipped` is set, and the frame before it. */
struct us_filling us_gap_beneath(struct us_gaps *gaps, const struct us_frame *outer);

/* The frames for that, innermost first. Returns how many. */
size_t us_gap_frames(struct us_gaps *gaps, const struct us_frame *outer, struct us_frame frames[2]);

/* Gives a copy of a sample frames for its gaps, which hold until the next call. False when memory
 * runs out. */
bool us_fill_gaps(struct us_gaps *gaps, struct us_sample *sample);

#endif
