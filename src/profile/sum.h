/* The tally that a view is drawn from: that of one recording or several, with what they lost. */
#ifndef US_PROFILE_SUM_H
#define US_PROFILE_SUM_H

#include "profile/tally.h"

/* Reads `pipeline` and those that are joined to it. Several recordings keep only the events that
 * all of them have, and the tally's `recording` then describes them together. Free the tally after
 * a failure too. */
bool us_tally_sum(struct us_tally *tally, struct us_pipeline *pipeline,
                  struct us_tally_options options, struct us_error *error);
/* The same for `pipeline` alone. */
bool us_tally_sum_one(struct us_tally *tally, struct us_pipeline *pipeline,
                      struct us_tally_options options, struct us_error *error);

/* The event of `tally` that counts what `event` does and has samples; null if there is none. */
const struct us_event *us_tally_find_event(const struct us_tally *tally,
                                           const struct us_event *event);

#endif
