/* Where a live recording is written. A part is what one writer makes: the only file, one of several
 * that are rotated, or a segment of the flight recorder. When a part ends is the caller's business.
 */
#ifndef US_SESSION_PARTS_H
#define US_SESSION_PARTS_H

#include "record/file.h"
#include "record/rotated_files.h"
#include "session/flight_recorder.h"
#include "session/recall.h"
#include "session/record_options.h"

struct us_parts {
    const struct us_record_options *options;
    struct us_record_status *status;
    const char *path;
    struct us_patience patience; /* with a pipe */
    struct us_step_writer out;   /* its writer is null between parts */
    struct us_recall recall;
    struct us_record_file file;
    struct us_rotated_files rotated;
    struct us_flight_recorder flight;
    uint64_t limit;         /* of a part, in bytes */
    uint64_t samples;       /* in this part; a record of lost ones counts too */
    uint64_t earlier_bytes; /* in the files before it */
    bool window_was_cut;
};

/* `out` has only its first, given fields. The parts must be closed even after a failure, and must
 * not move. A file that was at the path is not yet given up. */
bool us_parts_open(struct us_parts *parts, const struct us_record_options *options,
                   struct us_record_status *status, struct us_step_writer out,
                   struct us_patience patience, struct us_error *error);
/* One of these follows, once it is known whether the sampling has started. */
bool us_parts_confirm(struct us_parts *parts, struct us_error *error);
void us_parts_undo(struct us_parts *parts);

bool us_parts_write(struct us_parts *parts, const struct us_step *step, struct us_error *error);
/* Makes a file readable up to here, and keeps the files within their caps. */
bool us_parts_checkpoint(struct us_parts *parts, struct us_error *error);
bool us_parts_check_full(struct us_parts *parts, bool *full, struct us_error *error);
void us_parts_refresh_status(const struct us_parts *parts);

/* In these, `time` is that of the latest step. */

/* Goes on in a new part. The flight recorder makes a file of its parts only if `wants_file`. */
bool us_parts_switch(struct us_parts *parts, uint64_t time, bool wants_file,
                     struct us_error *error);
bool us_parts_finish(struct us_parts *parts, uint64_t time, struct us_error *error);
bool us_parts_close(struct us_parts *parts, struct us_error *error);

enum { US_SEGMENTS_IN_A_WINDOW = 4 };

#endif
