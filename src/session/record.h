/* A live session, stored as perf.data: in one file, in one after another, or in memory until it is
 * asked for. */
#ifndef US_SESSION_RECORD_H
#define US_SESSION_RECORD_H

#include "session/record_options.h"

/* `status` is kept up to date for `keep_going` to see. It is filled in even on failure, when the
 * file holds what was written until then. */
bool us_record(const struct us_record_options *options, struct us_record_status *status,
               struct us_error *error);

#endif
