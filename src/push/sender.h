/* Gets requests to a store, through the spool and on a thread of its own, so that a store that is
 * down or slow holds up no sampling. */
#ifndef US_PUSH_SENDER_H
#define US_PUSH_SENDER_H

#include "push/spool.h"

/* In samples, but for the first two. They include what an earlier agent left in the spool. */
struct us_push_status {
    uint64_t requests, bytes; /* that the store took */
    uint64_t sent, dropped, spooled;
    uint64_t partly_refused; /* requests of which the store says that it dropped some */
};

struct us_sender;

/* Checks the options, which must outlive it. Nothing is sent until it is started. */
struct us_sender *us_sender_open(const struct us_push_options *options, struct us_error *error);
bool us_sender_start(struct us_sender *sender, struct us_error *error);
/* What cannot be spooled is dropped, with a warning. */
void us_sender_add(struct us_sender *sender, const struct us_request *request);
/* Goes on for a few seconds, while the store takes what is left. Takes null. */
void us_sender_close(struct us_sender *sender, struct us_push_status *status);

#endif
