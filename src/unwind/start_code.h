/* Recognises the code that runs main, a thread's routine or a fiber's. Its symbols are local, and
 * so mostly stripped; but it never returns, and what it does instead gives it away. */
#ifndef US_UNWIND_START_CODE_H
#define US_UNWIND_START_CODE_H

#include "unwind/sources.h"

/* For a return address that follows no call: whether it is one that makecontext, Boost.Context or
 * the like put on a new stack. */
bool us_is_planted_in_fiber(struct us_module *module, struct us_site site);

/* For a return address that follows a call: whether that is the first call on a fiber's stack, as
 * far as the code can show. It may also be a call that never returns, so only with a table that
 * denies any caller, or a return address of zero, is this proof. */
bool us_may_start_fiber(struct us_module *module, struct us_site site);

/* Whether `site` is where main or a thread's routine returns to the C library. */
bool us_ends_routine(const struct us_module *module, struct us_site site);

#endif
