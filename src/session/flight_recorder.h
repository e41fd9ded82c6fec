/* The last minutes of a recording, in memory. They are held as segments, each a whole perf.data, so
 * that the oldest can go without the others missing it. */
#ifndef US_SESSION_FLIGHT_RECORDER_H
#define US_SESSION_FLIGHT_RECORDER_H

#include "base/error.h"
#include "base/vec.h"

#include <stdint.h>

/* A zeroed one is empty. */
struct us_flight_recorder {
    US_VEC(struct us_segment) segments; /* oldest first; the last may be being written */
    uint64_t bytes;                     /* of those that have ended */
};

/* An empty file in memory, which stays the recorder's to close; -1 on failure. */
int us_flight_begin_segment(struct us_flight_recorder *flight, struct us_error *error);
/* The last segment is complete, and has nothing later than `time`. */
void us_flight_end_segment(struct us_flight_recorder *flight, uint64_t time, uint64_t size);

/* The rest is for when no segment is being written. */

/* Drops the segments that end before `time`, then the oldest until at most `bytes` are left. True
 * if the latter cost any. */
bool us_flight_forget(struct us_flight_recorder *flight, uint64_t time, uint64_t bytes);
/* Joins the segments into one private file, without the samples before `time`. */
bool us_flight_write(const struct us_flight_recorder *flight, uint64_t time, const char *path,
                     int zstd_level, uint64_t *size, struct us_error *error);
void us_flight_free(struct us_flight_recorder *flight);

#endif
