/* Gives each record of a file its meaning: the kernel's are checked, counted and queued, and the
 * recorder's describe the recording. */
#ifndef US_PERFDATA_READ_DISPATCH_H
#define US_PERFDATA_READ_DISPATCH_H

#include "perfdata/read/metadata.h"
#include "perfdata/read/selector.h"

/* Something that may happen many times, and is told once. */
struct us_oddity {
    uint64_t count, first_offset;
    uint32_t first_type;
};

struct us_dispatch {
    struct us_metadata metadata;
    struct us_order *order;
    bool ignores_rounds;
    bool past_preamble; /* a sample or a round has come, so the events have been described */
    uint64_t samples;
    struct us_ledger ledger;
    struct us_selector selector;
    struct us_oddity unknown, orphans, misfits;
    const char *damage; /* the cause, when a record was refused as malformed */
};

/* `record` has its bytes, offset and chunk. `file` holds those bytes at that offset, or is null.
 * False with `damage` set, or else with the error. */
bool us_dispatch_record(struct us_dispatch *dispatch, struct us_record *record,
                        const struct us_seekable *file, struct us_error *error);
/* Names the events and readies them for their samples. Harmless to repeat. */
bool us_dispatch_cover_events(struct us_dispatch *dispatch, struct us_error *error);
void us_dispatch_warn(const struct us_dispatch *dispatch, const struct us_warnings *warnings);

#endif
