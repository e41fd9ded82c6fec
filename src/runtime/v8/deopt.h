/* Code from the Maglev compiler has no table of source positions in V8 13, and in 14 one that puts
 * calls on the wrong lines. But at each call that can run JavaScript, it says which interpreted
 * frames would replace it if it were discarded. */
#ifndef US_RUNTIME_V8_DEOPT_H
#define US_RUNTIME_V8_DEOPT_H

#include "runtime/v8/function.h"

/* `data` is the code's deoptimization data, and `metadata` what follows its instructions. Returns
 * how many functions run at the call that returns to `offset`, innermost first; zero if unknown. */
size_t us_v8_frames_at_call(struct us_reading *reading, uint64_t data, uint64_t metadata,
                            uint64_t offset, struct us_v8_inlined inlined[US_V8_MOST_INLINED]);

#endif
