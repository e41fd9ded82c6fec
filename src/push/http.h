/* Posts requests with libcurl, which is loaded when this is first needed. No message holds a
 * header's value, the URL's query or the body of an answer. */
#ifndef US_PUSH_HTTP_H
#define US_PUSH_HTTP_H

#include "push/spool.h"

#include <stdatomic.h>

struct us_answer {
    long status;
    uint64_t retry_after; /* seconds; zero when not given */
    uint8_t start[32];    /* of the body */
    size_t start_size;
};

struct us_http;

/* Checks the URL and the headers. The options must outlive it. Setting `cancelled` ends a post. */
struct us_http *us_http_open(const struct us_push_options *options, const atomic_bool *cancelled,
                             struct us_error *error);
void us_http_close(struct us_http *http);

/* False when no answer came. */
bool us_http_post(struct us_http *http, const struct us_request *request, struct us_answer *answer,
                  struct us_error *error);

/* How much of a URL may be shown. */
static inline int us_url_shown(const char *url)
{
    return (int)strcspn(url, "?#");
}

#endif
