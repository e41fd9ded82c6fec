/* What two builds of a program differ in that is no difference in their work. */
#ifndef US_ANALYSIS_BUILDS_H
#define US_ANALYSIS_BUILDS_H

#include "profile/tally.h"

/* The first `before_count` tallies are of one build, and the rest of the other. All are labelled
 * alike. These return false when memory runs out. */
struct us_builds {
    const struct us_tally *const *tallies;
    size_t before_count, count;
};

/* Code without a symbol is labelled after its file, whose name may hold a pid or a version, or have
 * changed. This gives it one label on both sides. The labels then borrow from `texts`. */
bool us_builds_match_unnamed(const struct us_builds *builds, struct us_arena *texts);

/* Whether some function shows its inlined calls on one side, and cannot on the other. */
bool us_builds_differ_in_debug_info(const struct us_builds *builds, bool *differ);

#endif
