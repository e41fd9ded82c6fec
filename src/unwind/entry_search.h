/* Without a symbol, the code reader has to guess where a function starts, and may get no rule or
 * one that fails its checks. The stack knows better: the function's return address follows the call
 * to its entry. */
#ifndef US_UNWIND_ENTRY_SEARCH_H
#define US_UNWIND_ENTRY_SEARCH_H

#include "unwind/activation.h"

/* Succeeds if reading from the target of some call on the stack gives a caller that made a call to
 * that very target. With `surely`, the instructions must be seen to lead from there to the PC. */
bool us_step_from_called_entry(struct us_walk *walk, const struct us_activation *callee,
                               bool surely, struct us_activation *caller);

/* For functions that are called through pointers: reads from the likeliest prologue, however weak
 * the signs are. The caller needs a trial. */
bool us_step_from_likely_entry(struct us_walk *walk, const struct us_activation *callee,
                               struct us_activation *caller);

#endif
