/* Lets a recording go on in a new file that stands alone. It keeps the records that describe the
 * kernel and the living tasks, and repeats those of a task when the file first mentions it. */
#ifndef US_RECORD_ROSTER_H
#define US_RECORD_ROSTER_H

#include "perfdata/encode.h"

/* A zeroed one is empty. */
struct us_roster {
    US_VEC(struct us_roster_task) tasks;
    struct us_map task_by_tid;
    size_t tasks_kept; /* by the last sweep */
    uint32_t file;
};

/* Takes every record of a live source, and appends to `out` those that must be written before it.
 * False when memory runs out. */
bool us_roster_follow(struct us_roster *roster, const struct us_record *record,
                      struct us_encoder *out);

static inline void us_roster_start_file(struct us_roster *roster)
{
    roster->file++;
}

void us_roster_free(struct us_roster *roster);

#endif
