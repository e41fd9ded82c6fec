/* Named code that comes and goes at run time. Entries may be added between lookups; the owner
 * locks. A zeroed history is empty. */
#ifndef US_OBJECT_CODE_HISTORY_H
#define US_OBJECT_CODE_HISTORY_H

#include "base/map.h"
#include "base/vec.h"

struct us_named_code {
    uint64_t start, size, time;
    const char *name;
    uint32_t first_line, line_count, frames; /* the owner's */
};

struct us_code_history_bucket {
    US_VEC(uint32_t) versions; /* ascending, and so in order of time */
};

struct us_code_history {
    US_VEC(struct us_named_code) codes; /* version n is codes.items[n - 1] */
    US_VEC(struct us_code_history_bucket) buckets;
    struct us_map bucket_numbers;
    uint32_t levels; /* bit n: level n has entries */
};

/* Add in order of time. False when memory runs out. */
bool us_code_history_add(struct us_code_history *history, struct us_named_code code);
/* The version of the last code put at `address` by `time`; zero when there is none. */
uint32_t us_code_history_version(const struct us_code_history *history, uint64_t address,
                                 uint64_t time);
/* Null for version zero. Holds until the next entry is added. */
const struct us_named_code *us_code_history_code(const struct us_code_history *history,
                                                 uint32_t version);
/* The same for the code that was at `address` before that version. */
const struct us_named_code *us_code_history_before(const struct us_code_history *history,
                                                   uint64_t address, uint32_t version);
void us_code_history_free(struct us_code_history *history);

#endif
