/* The records that one thread has copied out of the rings, and another has yet to take. */
#ifndef US_RECORD_BACKLOG_H
#define US_RECORD_BACKLOG_H

#include "source/recording.h"

/* Whole records, back to back. */
struct us_span {
    struct us_chunk *chunk; /* the taker releases it; null when there are no bytes */
    struct us_bytes bytes;
    bool ends_round; /* every ring has been visited once more */
};

struct us_backlog;

/* Null when memory runs out. */
struct us_backlog *us_backlog_create(void);
/* Release every chunk first. */
void us_backlog_destroy(struct us_backlog *backlog);
/* Bytes waiting; for either thread. */
size_t us_backlog_size(struct us_backlog *backlog);

/* For the thread that fills it. These fail when memory runs out. */

/* Room for one record, to be filled before the next call. */
uint8_t *us_backlog_append(struct us_backlog *backlog, size_t size);
bool us_backlog_end_round(struct us_backlog *backlog);
void us_backlog_close(struct us_backlog *backlog);

/* For the thread that empties it. */

bool us_backlog_would_block(struct us_backlog *backlog);
/* Waits for a span; false once the backlog is closed and empty. */
bool us_backlog_take(struct us_backlog *backlog, struct us_span *span);

#endif
