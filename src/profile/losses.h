/* Puts the samples that a recording lacks into its totals. */
#ifndef US_PROFILE_LOSSES_H
#define US_PROFILE_LOSSES_H

#include "profile/tally.h"

#define US_LOST_LABEL "[lost samples]"

/* Adds rows whose stack is one frame of that name to the finished tally of a whole recording. False
 * when memory runs out. */
bool us_tally_add_losses(struct us_tally *tally);

/* The weight of those rows, for one event. */
uint64_t us_tally_lost_weight(const struct us_tally *tally, uint32_t event);

#endif
