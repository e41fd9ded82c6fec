/* Cuts a profile into requests that a store will take. */
#ifndef US_PUSH_REQUESTS_H
#define US_PUSH_REQUESTS_H

#include "output/formats/labelled.h"
#include "push/options.h"
#include "push/spool.h"

/* Hands each request to `take`, for as long as the call lasts. False when memory runs out. */
bool us_make_requests(const struct us_labelled *profile, const struct us_push_options *options,
                      void (*take)(void *context, const struct us_request *request), void *context);

#endif
