/* A sample that is kept past its turn, to be handed on later with another time and weight. */
#ifndef US_RECORD_HELD_SAMPLE_H
#define US_RECORD_HELD_SAMPLE_H

#include "perfdata/encode.h"

/* A record whose chunk is null holds nothing. These return false when memory runs out. */

/* Replaces what `held` holds. The bytes are copied unless they have a chunk to themselves. */
bool us_hold_sample(struct us_record *held, const struct us_record *sample);
/* The same, and always a copy. */
bool us_hold_copy(struct us_record *held, const struct us_record *sample);
/* The same, but only as far as the kernel's frames. */
bool us_hold_kernel_side(struct us_record *held, const struct us_record *sample);
/* Holds the one record in `encoder`, which it frees. The rest of `held` is left as it is. */
bool us_hold_encoded(struct us_record *held, struct us_encoder *encoder);
void us_let_go(struct us_record *held);

/* Edits the bytes, which nobody else may be reading. The event must record periods. */
void us_restamp_sample(struct us_record *sample, uint64_t time, uint64_t period, uint16_t misc);
/* The same for an event that records data addresses. */
void us_readdress_sample(struct us_record *sample, uint64_t address);

#endif
