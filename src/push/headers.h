/* The user's headers, which hold the credentials. No message quotes one. */
#ifndef US_PUSH_HEADERS_H
#define US_PUSH_HEADERS_H

#include "push/options.h"

/* Calls `add` with each as "Name: value"; it returns false when memory runs out. */
bool us_read_headers(const struct us_push_options *options,
                     bool (*add)(void *context, const char *line), void *context,
                     struct us_error *error);

#endif
