/* What the call before a return address says about the frame beneath it. */
#ifndef US_UNWIND_CALL_SITE_H
#define US_UNWIND_CALL_SITE_H

#include "unwind/stack.h"

/* Whether `caller`, a return address in a binary, made a direct call to some function that is
 * plainly not `callee`'s. Then a frame lies between the two, unless that function left by a jump.
 */
bool us_calls_another_function(const struct us_frame *caller, enum us_isa isa,
                               const struct us_frame *callee);

/* Whether `caller` made a direct call to the very function of `callee`, which is in its binary. */
bool us_calls_function_of(const struct us_frame *caller, enum us_isa isa,
                          const struct us_frame *callee);

#endif
