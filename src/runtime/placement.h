/* Where a runtime has put the code that it generates. It frees code and uses the place again, and
 * we read some milliseconds late, so a sample may have run what was there before. */
#ifndef US_RUNTIME_PLACEMENT_H
#define US_RUNTIME_PLACEMENT_H

#include "runtime/runtime.h"

/* The first member of a reader's note on a piece of code. */
struct us_placement {
    uint64_t start, size;
    uint64_t found_at, checked_at, seen_at;
    uint64_t certain_from; /* an earlier sample may have run other code */
};

/* Notes code that has just been found, and sets its times. */
void us_place_code(struct us_reading *reading, struct us_placement *code);
/* What was last noted at an address, which may be gone. Null for nothing, and often near the ends
 * of a piece. */
struct us_placement *us_placed_code(const struct us_reading *reading, uint64_t address);

static inline void us_doubt_code_until(struct us_placement *code, uint64_t time)
{
    code->certain_from = time > code->certain_from ? time : code->certain_from;
}

#endif
