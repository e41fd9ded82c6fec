/* A recording with every file that reading it needs, as one .tar.zst; see archive/unpack.h. */
#ifndef US_ARCHIVE_PACK_H
#define US_ARCHIVE_PACK_H

#include "object/object.h"
#include "sys/sink.h"

struct us_archive_totals {
    uint64_t files, bytes; /* besides the recording */
};

/* Packs the files that the store has used, with the file or folder at `recording`; or in place of
 * that, unless it is -1, the open file `replacement`. */
bool us_write_archive(struct us_store *store, const char *recording, int replacement,
                      struct us_sink *sink, struct us_archive_totals *totals,
                      struct us_error *error);

#endif
