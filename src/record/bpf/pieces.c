#include "record/bpf/pieces.h"

#include "source/layout.h"

struct us_piece_format us_piece_format(uint64_t sample_type, uint32_t cookie)
{
    return (struct us_piece_format){
        .cookie = cookie,
        .ip_offset = (uint32_t)us_sample_offset(sample_type, PERF_SAMPLE_IP),
        .time_offset = (uint32_t)us_sample_offset(sample_type, PERF_SAMPLE_TIME),
        .piece_offset =
            US_RECORD_HEADER_SIZE + 8 * us_bit_count(sample_type & ~(uint64_t)PERF_SAMPLE_RAW),
    };
}

struct us_bytes us_piece_in(const struct us_piece_format *format, const struct us_record *record)
{
    struct us_wire_piece piece;
    if (!format->cookie || record->type != PERF_RECORD_SAMPLE ||
        record->bytes.size < format->piece_offset + sizeof piece)
        return (struct us_bytes){0};
    struct us_bytes bytes = {record->bytes.data + format->piece_offset,
                             record->bytes.size - format->piece_offset};
    memcpy(&piece, bytes.data, sizeof piece);
    bool is_piece =
        piece.cookie == format->cookie && piece.raw_size == bytes.size - sizeof piece.raw_size;
    return is_piece ? bytes : (struct us_bytes){0};
}

/* Newer kernels read the clock for a sample before they run its program, so a piece takes the time
 * of the record before it, and stays ahead of its sample. The pieces of waits and of tracepoints
 * stand alone. */
static void label_piece(const struct us_piece_format *format, struct us_labeller *labeller,
                        const struct us_record *record, uint8_t *copy)
{
    struct us_wire_piece piece;
    memcpy(&piece, copy + format->piece_offset, sizeof piece);
    if (piece.lane % US_WIRE_LANES_PER_CPU)
        return;
    bool has_own_time = piece.kind == US_WIRE_WAIT || piece.kind == US_WIRE_WHOLE_SAMPLE;
    if (has_own_time && record->time > labeller->time)
        labeller->time = record->time;
    memcpy(copy + format->time_offset, &labeller->time, sizeof labeller->time);
    labeller->has_label = piece.kind == US_WIRE_SAMPLE;
    labeller->label = (struct us_label){piece.lane, piece.number};
    labeller->tid = record->tid;
}

void us_label_record(const struct us_piece_format *format, struct us_labeller *labeller,
                     const struct us_record *record, uint8_t *copy)
{
    if (us_piece_in(format, record).size) {
        label_piece(format, labeller, record, copy);
        return;
    }
    /* The kernel dates a loss by the record that it comes with, which may be a piece. */
    if (record->type != PERF_RECORD_LOST && record->time > labeller->time)
        labeller->time = record->time;
    struct us_sample_fields sample;
    if (record->type != PERF_RECORD_SAMPLE || !us_parse_sample(record, &sample) ||
        sample.stack_room != US_DUMP_LABEL_SIZE)
        return;
    if (!labeller->has_label || labeller->tid != record->tid)
        labeller->label.lane = US_NONE;
    labeller->has_label = false;
    /* After the dump comes its valid size, which is none. */
    uint8_t *dump = copy + (sample.stack.data - record->bytes.data);
    memcpy(dump, &labeller->label, US_DUMP_LABEL_SIZE);
    memset(dump + US_DUMP_LABEL_SIZE, 0, sizeof(uint64_t));
}
