/* Since Linux 6.19 a sample may end its chain with a cookie, and a later record brings the user's
 * part. This holds records back, in order, until their chains have come. */
#ifndef US_PERFDATA_READ_DEFERRED_H
#define US_PERFDATA_READ_DEFERRED_H

#include "perfdata/encode.h"

/* A zeroed one is empty. */
struct us_deferred {
    US_VEC(struct us_record) queue; /* each holds a reference to its chunk */
    size_t first;
    uint64_t bytes;
    struct us_map chains;   /* by thread and cookie, an index into the queue */
    struct us_chunk *spent; /* of the record that was popped last */
    US_VEC(uint64_t) joined;
    struct us_encoder encoder;
};

bool us_deferred_push(struct us_deferred *deferred, const struct us_record *record,
                      struct us_error *error);
/* US_NEXT_DONE asks for more records; with `last` there are none, and nothing is held back. A
 * sample whose chain never comes loses its cookie. */
enum us_next us_deferred_pop(struct us_deferred *deferred, bool last, struct us_record *record,
                             struct us_error *error);
void us_deferred_free(struct us_deferred *deferred);

#endif
