/* Cuts the bytes of one file into records, and opens compressed ones, for an intake. */
#ifndef US_PERFDATA_READ_SCAN_H
#define US_PERFDATA_READ_SCAN_H

#include "perfdata/read/dispatch.h"
#include "perfdata/read/window.h"

#include <zstd.h>

/* Zeroed, but for the first three fields. */
struct us_scan {
    struct us_window window;
    struct us_dispatch *dispatch;
    const char *name;

    uint64_t record_offset; /* of the record that was looked at last */
    bool partial;           /* the input ended inside that record */

    /* The payloads of all compressed records form one zstd stream, which records straddle. */
    ZSTD_DCtx *zstd;
    ZSTD_inBuffer payload;
    bool inflating;
    struct us_window inflated;
    uint64_t compressed_bytes;
};

/* Takes some hundred kilobytes, or what a pipe has ready. Fails as us_dispatch_record() does. */
enum us_next us_scan_some(struct us_scan *scan, struct us_error *error);
/* True if scanning would wait for a pipe for longer than this. */
bool us_scan_is_idle(const struct us_scan *scan, int milliseconds);
/* True at the end if the compressed records stopped inside a record. */
static inline bool us_scan_left_inflated(const struct us_scan *scan)
{
    return scan->inflated.ahead.size;
}
void us_scan_free(struct us_scan *scan);

#endif
