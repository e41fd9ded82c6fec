#include "record/bpf/journal.h"

#include "perfdata/encode.h"
#include "source/format.h"

enum { BUSY_ENTRIES = US_WIRE_JOURNAL / 32 };

static bool append(struct us_journal_reader *reader, struct us_wire_switch entry)
{
    if (entry.time < reader->start || entry.time > reader->end)
        return true;
    unsigned misc = (entry.turn == US_WIRE_ARRIVES ? 0U : PERF_RECORD_MISC_SWITCH_OUT) |
                    (entry.turn == US_WIRE_IS_PREEMPTED ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0U);
    struct us_encoder *record = &reader->record;
    record->big_endian = US_HOST_BIG_ENDIAN;
    record->bytes.count = 0;
    us_encode_switch(record, &(struct us_stamp){reader->event, entry.time, 0}, (uint16_t)misc,
                     entry.thread);
    uint8_t *copy = record->failed ? NULL : us_backlog_append(reader->backlog, record->bytes.count);
    return copy && memcpy(copy, record->bytes.items, record->bytes.count);
}

bool us_journal_drain(struct us_journal_reader *reader, struct us_wire_journal *journal)
{
    uint32_t written = __atomic_load_n(&journal->written, __ATOMIC_ACQUIRE);
    reader->is_busy |= written - journal->read >= BUSY_ENTRIES;
    for (uint32_t at = journal->read; at != written; at++)
        if (!append(reader, journal->entries[at % US_WIRE_JOURNAL]))
            return false;
    __atomic_store_n(&journal->read, written, __ATOMIC_RELEASE);
    return true;
}

bool us_journal_take_piece(struct us_journal_reader *reader, struct us_bytes piece, bool *taken)
{
    struct us_wire_spilled_switch spilled;
    *taken = false;
    if (piece.size < sizeof spilled)
        return true;
    memcpy(&spilled, piece.data, sizeof spilled);
    *taken = spilled.piece.kind == US_WIRE_SWITCH;
    return !*taken || append(reader, spilled.entry);
}
