#include "source/layout.h"

bool us_starts_with_record(struct us_bytes bytes, bool big_endian)
{
    struct us_cursor cursor = us_cursor_over(bytes, big_endian);
    uint32_t type = us_read_u32(&cursor);
    us_cursor_skip(&cursor, 2);
    uint16_t size = us_read_u16(&cursor);
    bool known = (type && type < US_RECORD_KERNEL_END) ||
                 (type >= US_RECORD_ATTR && type < US_RECORD_PERF_END);
    return known && size >= US_RECORD_HEADER_SIZE && size <= bytes.size;
}
