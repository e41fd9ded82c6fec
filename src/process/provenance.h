/* Where and when a recording was made. On that machine, the times and inodes of files show whether
 * they are still those that ran. Times of day are in nanoseconds since 1970; zero is unknown. */
#ifndef US_PROCESS_PROVENANCE_H
#define US_PROCESS_PROVENANCE_H

#include "process/mapping.h"
#include "source/recording.h"

struct us_provenance {
    bool is_live;
    bool is_this_machine;   /* and its files are the ones that are looked at */
    bool kernel_still_runs; /* since then */
    bool is_original;       /* the file has the times that its recorder gave it */
    int64_t created, written;
    uint32_t owner;
    uint64_t wall_offset;
    uint64_t first_time, last_time; /* of the samples */
};

struct us_provenance us_provenance_of(const struct us_recording *recording,
                                      const struct us_store_options *options);

/* The time of day of a record's `time`, at the earliest and at the latest. */
int64_t us_provenance_earliest(const struct us_provenance *origin, uint64_t time);
int64_t us_provenance_latest(const struct us_provenance *origin, uint64_t time);

/* Whether the binary that was found for a mapping is not the file that was mapped. Thread-safe. */
bool us_was_replaced(const struct us_provenance *origin, const struct us_mapping *mapping);

#endif
