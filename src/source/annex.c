#include "source/annex.h"

#include "source/layout.h"

uint8_t *us_annex_attach(struct us_record *sample, struct us_bytes runtime, uint32_t red_zone,
                         uint32_t stack_size)
{
    struct us_annex annex = {(uint32_t)runtime.size, red_zone, stack_size, 0};
    size_t own = us_size_in_header(sample->bytes.data, sample->event->big_endian);
    size_t before_stack = own + sizeof annex + us_align8(runtime.size);
    uint8_t *bytes;
    struct us_chunk *chunk = us_chunk_create(before_stack + red_zone + stack_size, &bytes);
    if (!chunk)
        return NULL;
    memcpy(bytes, sample->bytes.data, own);
    memcpy(bytes + own, &annex, sizeof annex);
    if (runtime.size)
        memcpy(bytes + own + sizeof annex, runtime.data, runtime.size);
    sample->bytes = (struct us_bytes){bytes, before_stack + red_zone + stack_size};
    sample->chunk = chunk;
    return bytes + before_stack;
}
