/* What a live source hands on with a sample that no record could hold. The annex follows the
 * record within its `bytes`, past the size in its header, so no file can have one, and none is ever
 * written. us_parse_sample() presents it as the sample's dump. */
#ifndef US_SOURCE_ANNEX_H
#define US_SOURCE_ANNEX_H

#include "source/recording.h"

/* Followed by the runtime's bytes, and then the stack from its red zone on. */
struct us_annex {
    uint32_t runtime_size, red_zone, stack_size; /* the last without the red zone */
    uint32_t unused;
};

static inline size_t us_size_in_header(const uint8_t *record, bool big_endian)
{
    return us_load16(record + 6, big_endian);
}

/* Moves `sample` to a chunk of its own, for the caller to release, with an annex in place of any
 * that it had. Returns the room for the red zone and the stack; null when memory runs out. */
uint8_t *us_annex_attach(struct us_record *sample, struct us_bytes runtime, uint32_t red_zone,
                         uint32_t stack_size);

#endif
