/* Turns the collector's journals of context switches into the records that the kernel would have
 * written, but that these name no process. */
#ifndef US_RECORD_BPF_JOURNAL_H
#define US_RECORD_BPF_JOURNAL_H

#include "base/encoder.h"
#include "record/backlog.h"
#include "record/bpf/wire.h"

/* Set all but the encoder, and free that in the end. */
struct us_journal_reader {
    struct us_backlog *backlog;
    const struct us_event *event;
    uint64_t start, end; /* the programs run before and after the recording too */
    bool is_busy;        /* set when a journal was found to fill quickly */
    struct us_encoder record;
};

/* These return false when memory runs out. */

bool us_journal_drain(struct us_journal_reader *reader, struct us_wire_journal *journal);
/* Sets `*taken` to whether the piece was a switch. */
bool us_journal_take_piece(struct us_journal_reader *reader, struct us_bytes piece, bool *taken);

#endif
