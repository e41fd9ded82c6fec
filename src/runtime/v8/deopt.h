/* The tables of source positions in optimized code put some calls in the wrong function, and
 * Maglev's code may have none. But at each call that can run JavaScript, the code says which
 * interpreted frames would replace it if it were discarded. */
#ifndef US_RUNTIME_V8_DEOPT_H
#define US_RUNTIME_V8_DEOPT_H

#include "runtime/placement.h"
#include "runtime/v8/function.h"

/* `data` is the code's deoptimization data. False if it says nothing of the call that returns to
 * `address`. Else `*count` is how many functions run there, innermost first; zero if unreadable. */
bool us_v8_frames_at_call(struct us_reading *reading, uint64_t data,
                          const struct us_placement *code, bool is_maglev, uint64_t address,
                          struct us_v8_inlined inlined[US_V8_MOST_INLINED], size_t *count);

#endif
