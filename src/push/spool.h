/* The requests that wait to be sent, one in each file of a folder. They outlast the agent, and
 * agents may share the folder: a file is locked while it is being sent or dropped. A file is named
 * TIME-PID.SAMPLES.PROTOCOL, and holds the query, a newline and the body. */
#ifndef US_PUSH_SPOOL_H
#define US_PUSH_SPOOL_H

#include "base/cursor.h"
#include "base/vec.h"
#include "push/options.h"

struct us_request {
    const char *query;    /* may be empty */
    struct us_bytes body; /* compressed with gzip */
    uint64_t samples;
};

struct us_spool_entry {
    char name[96];
    uint64_t size, samples;
};

/* Zeroed to begin with. */
struct us_spool_list {
    US_VEC(struct us_spool_entry) entries; /* oldest first */
    uint64_t bytes, samples;
};

/* A request that has been taken out to be sent. */
struct us_spooled {
    struct us_request request;
    int descriptor;
    char *path, *bytes;
};

/* These are thread-safe. */

/* Makes the folder, private, unless it is there. */
bool us_spool_prepare(const struct us_push_options *options, struct us_error *error);
/* Makes room by dropping the oldest, whose samples it adds to `dropped`. */
bool us_spool_add(const struct us_push_options *options, const struct us_request *request,
                  uint64_t *dropped, struct us_error *error);
/* Replaces the list with the requests in our protocol. */
bool us_spool_list(const struct us_push_options *options, struct us_spool_list *list,
                   struct us_error *error);
/* False if it is gone or another's to send. A damaged file gives an empty body. */
bool us_spool_take(const struct us_push_options *options, const struct us_spool_entry *entry,
                   struct us_spooled *spooled);
/* Puts it back, unless it is `done` with. */
void us_spool_release(struct us_spooled *spooled, bool done);

#endif
