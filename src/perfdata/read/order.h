/* Puts records in time order. It queues runs, not records: neighbours in one chunk whose times do
 * not fall take one entry, and are decoded again from their bytes on the way out. */
#ifndef US_PERFDATA_READ_ORDER_H
#define US_PERFDATA_READ_ORDER_H

#include "source/recording.h"

struct us_order;

/* Null when memory runs out. */
struct us_order *us_order_create(const struct us_recording *recording);
void us_order_destroy(struct us_order *order);

/* Takes a record as us_record_decode() filled it, and retains its chunk. */
bool us_order_push(struct us_order *order, const struct us_record *record, struct us_error *error);
/* Every buffer was drained once more: releases what is no newer than the previous round. */
void us_order_end_round(struct us_order *order);
/* Releases everything pushed so far. */
void us_order_flush(struct us_order *order);
/* The oldest released record, valid until the next pop; US_NEXT_DONE when there is none for now. */
enum us_next us_order_pop(struct us_order *order, struct us_record *record, struct us_error *error);

/* For readers, whose input may have no rounds. */

struct us_seekable;

/* As us_order_push(), but past a memory budget the bytes are let go and read again when their time
 * comes: from `file` at the record's offset or, if that is null, from a temporary file. */
bool us_order_push_bounded(struct us_order *order, const struct us_record *record,
                           const struct us_seekable *file, struct us_error *error);
/* Of the records that are queued. */
uint64_t us_order_bytes(const struct us_order *order);

#endif
