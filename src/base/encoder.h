/* The opposite of the cursor: numbers in either byte order, appended to a buffer. */
#ifndef US_BASE_ENCODER_H
#define US_BASE_ENCODER_H

#include "base/cursor.h"
#include "base/vec.h"

/* Bytes that grow. A zeroed one is empty and little-endian. `failed` is set, and stays set, when
 * memory runs out or a record outgrows its size field. */
struct us_encoder {
    US_VEC(uint8_t) bytes;
    bool big_endian;
    bool failed;
};

void us_encode_bytes(struct us_encoder *encoder, const void *bytes, size_t size);
void us_encode_zeros(struct us_encoder *encoder, size_t size);
void us_encode_u16(struct us_encoder *encoder, uint16_t value);
void us_encode_u32(struct us_encoder *encoder, uint32_t value);
void us_encode_u64(struct us_encoder *encoder, uint64_t value);
void us_encoder_free(struct us_encoder *encoder);

static inline struct us_bytes us_encoded(const struct us_encoder *encoder)
{
    return (struct us_bytes){encoder->bytes.items, encoder->bytes.count};
}

#endif
