/* Finds out what an archive of a recording has to hold, and what it will lack. */
#ifndef US_ARCHIVE_CONTENTS_H
#define US_ARCHIVE_CONTENTS_H

#include "analysis/lost_binaries.h"

struct us_archive_contents {
    bool has_dumps;      /* some event's samples have a field for stack memory */
    uint64_t unfinished; /* dumps that a binary which is not here would take further */
    struct us_lost_binaries lost;
};

/* Reads the whole recording, after which us_store_files() gives all that any command could use.
 * Free `contents->lost` after a failure too. */
bool us_gather_archive(struct us_pipeline *pipeline, struct us_archive_contents *contents,
                       struct us_error *error);

#endif
