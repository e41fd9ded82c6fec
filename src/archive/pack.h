/* A recording with every file that reading it needs, as one .tar.zst; see archive/unpack.h. */
#ifndef US_ARCHIVE_PACK_H
#define US_ARCHIVE_PACK_H

#include "pipeline/pipeline.h"
#include "sys/sink.h"

struct us_archive_totals {
    uint64_t files, bytes; /* besides the recording */
};

/* Reads the whole profile, which must be of the file or folder at `recording`. */
bool us_write_archive(struct us_pipeline *pipeline, const char *recording, struct us_sink *sink,
                      struct us_archive_totals *totals, struct us_error *error);

#endif
