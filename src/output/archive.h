/* A recording with every file that reading it needs, as one .tar.zst; see object/bundle.h. */
#ifndef US_OUTPUT_ARCHIVE_H
#define US_OUTPUT_ARCHIVE_H

#include "output/sink.h"
#include "profile/profile.h"

struct us_archive_totals {
    uint64_t files, bytes; /* besides the recording */
};

/* Reads the whole profile, which must be of the file or folder at `recording`. */
bool us_write_archive(struct us_profile *profile, const char *recording, struct us_sink *sink,
                      struct us_archive_totals *totals, struct us_error *error);

#endif
