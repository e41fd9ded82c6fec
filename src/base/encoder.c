#include "base/encoder.h"

static uint8_t *extend(struct us_encoder *encoder, size_t size)
{
    enum { USUAL_RECORD = 512 };
    size_t wanted = encoder->bytes.count + size + 1;
    if (encoder->failed ||
        !us_vec_reserve(&encoder->bytes, wanted < USUAL_RECORD ? USUAL_RECORD : wanted)) {
        encoder->failed = true;
        return NULL;
    }
    encoder->bytes.count += size;
    return encoder->bytes.items + encoder->bytes.count - size;
}

void us_encode_bytes(struct us_encoder *encoder, const void *bytes, size_t size)
{
    uint8_t *at = extend(encoder, size);
    if (at && size)
        memcpy(at, bytes, size);
}

void us_encode_zeros(struct us_encoder *encoder, size_t size)
{
    uint8_t *at = extend(encoder, size);
    if (at)
        memset(at, 0, size);
}

/* Loading in the file's order swaps just when storing in it must. */
void us_encode_u16(struct us_encoder *encoder, uint16_t value)
{
    value = us_load16((const uint8_t *)&value, encoder->big_endian);
    us_encode_bytes(encoder, &value, sizeof value);
}

void us_encode_u32(struct us_encoder *encoder, uint32_t value)
{
    value = us_load32((const uint8_t *)&value, encoder->big_endian);
    us_encode_bytes(encoder, &value, sizeof value);
}

void us_encode_u64(struct us_encoder *encoder, uint64_t value)
{
    value = us_load64((const uint8_t *)&value, encoder->big_endian);
    us_encode_bytes(encoder, &value, sizeof value);
}

void us_encoder_free(struct us_encoder *encoder)
{
    us_vec_free(&encoder->bytes);
}
