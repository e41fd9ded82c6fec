/* The collector's pieces among the kernel's records. Only the thread that empties a ring sees which
 * piece goes with which sample, so it labels both; the labels survive being put in time order. */
#ifndef US_RECORD_BPF_PIECES_H
#define US_RECORD_BPF_PIECES_H

#include "record/bpf/wire.h"
#include "source/records.h"

/* All the room that a collected sample's own dump has. Its label goes there. */
enum { US_DUMP_LABEL_SIZE = 8 };

struct us_label {
    uint32_t lane; /* US_NONE if no piece came before the sample */
    uint32_t number;
};

/* A zeroed one matches no record. */
struct us_piece_format {
    uint32_t cookie;
    uint32_t ip_offset, time_offset, piece_offset; /* in a record */
};

/* `sample_type` is that of the event that the programs write to. */
struct us_piece_format us_piece_format(uint64_t sample_type, uint32_t cookie);

/* The piece that a record holds, up to the record's end; empty if it holds none. */
struct us_bytes us_piece_in(const struct us_piece_format *format, const struct us_record *record);

/* What one ring has held so far. Zeroed to begin with. */
struct us_labeller {
    uint64_t time;
    bool has_label;
    struct us_label label;
    uint32_t tid;
};

/* Takes each record of a ring in turn, and edits `copy`, a copy of its bytes. */
void us_label_record(const struct us_piece_format *format, struct us_labeller *labeller,
                     const struct us_record *record, uint8_t *copy);

#endif
