/* Where things lie inside records: shared by the parsers and the encoder. */
#ifndef US_SOURCE_LAYOUT_H
#define US_SOURCE_LAYOUT_H

#include "source/format.h"
#include "source/recording.h"

#define US_SAMPLE_KNOWN (US_BIT(25) - 1)
#define US_SAMPLE_ID_FIELDS                                                                        \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |                 \
     PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

#define US_TRAILER_MAGIC "USPL"
enum {
    US_TRAILER_VERSION = 1,
    US_TRAILER_RUNTIME_VERSION = 2,
    US_TRAILER_HEADER_SIZE = 16,
    US_TRAILER_CALLER_MISSING = 1,
    US_TRAILER_MARKS_SKIPS = 2
};

static inline unsigned us_bit_count(uint64_t bits)
{
    /* The builtin is a library call unless the compiler may assume the instruction. */
    bits -= bits >> 1 & 0x5555555555555555U;
    bits = (bits & 0x3333333333333333U) + (bits >> 2 & 0x3333333333333333U);
    return (unsigned)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fU) * 0x0101010101010101U >> 56);
}

static inline size_t us_align8(size_t size)
{
    return (size + 7) & ~(size_t)7;
}

/* Of a sample's period, or of a field before it; where it would be if `type` lacks it. */
static inline size_t us_sample_offset(uint64_t type, uint64_t field)
{
    static const uint32_t order[] = {PERF_SAMPLE_IDENTIFIER, PERF_SAMPLE_IP,   PERF_SAMPLE_TID,
                                     PERF_SAMPLE_TIME,       PERF_SAMPLE_ADDR, PERF_SAMPLE_ID,
                                     PERF_SAMPLE_STREAM_ID,  PERF_SAMPLE_CPU};
    size_t offset = US_RECORD_HEADER_SIZE;
    for (size_t i = 0; i < US_COUNT_OF(order) && order[i] != field; i++)
        offset += type & order[i] ? 8 : 0;
    return offset;
}

/* What a sample that has no period weighs. */
static inline uint64_t us_attr_fixed_period(const struct us_attr *attr)
{
    return !(attr->flags & US_ATTR_FREQUENCY) && attr->period_or_frequency
               ? attr->period_or_frequency
               : 1;
}

/* Of the ids at the end of a record other than a sample. */
static inline size_t us_sample_id_size(const struct us_attr *attr)
{
    if (!(attr->flags & US_ATTR_SAMPLE_ID_ALL))
        return 0;
    return 8 * (size_t)us_bit_count(attr->sample_type & US_SAMPLE_ID_FIELDS);
}

/* True if `bytes` start with what could be a whole record: a size field that was damaged has
 * swallowed it. */
bool us_starts_with_record(struct us_bytes bytes, bool big_endian);

#endif
