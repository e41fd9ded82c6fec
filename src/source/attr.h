/* perf_event_attr, of any size and in either byte order. */
#ifndef US_SOURCE_ATTR_H
#define US_SOURCE_ATTR_H

#include "base/encoder.h"

/* The fields of perf_event_attr that reading needs, in host order. The constants are those of
 * <linux/perf_event.h>; source/format.h adds the newer ones and perf's own. */
struct us_attr {
    uint32_t type;
    uint64_t config;
    uint64_t period_or_frequency;
    uint64_t sample_type, read_format, branch_sample_type;
    uint64_t flags; /* the bit fields, numbered as a little-endian compiler lays them out */
    uint64_t user_regs_mask, intr_regs_mask;
    uint32_t stack_size;
    int32_t clock_id;
    uint16_t max_stack;
};

enum { US_ATTR_NAME_SIZE = 64 };

/* Fields past the end of `raw` are zero. */
struct us_attr us_attr_decode(struct us_bytes raw, bool big_endian);
/* Appends `size` bytes, at least US_ATTR_KNOWN_SIZE: `attr`, and from `raw` what that lacks. */
void us_attr_encode(struct us_encoder *encoder, const struct us_attr *attr, struct us_bytes raw,
                    size_t size);
/* The event as one would spell it to perf, for recordings that name none. */
void us_attr_name(const struct us_attr *attr, char name[US_ATTR_NAME_SIZE]);

#endif
