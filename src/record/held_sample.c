#include "record/held_sample.h"

#include "source/annex.h"
#include "source/layout.h"

void us_let_go(struct us_record *held)
{
    if (held->chunk)
        us_chunk_release(held->chunk);
    held->chunk = NULL;
}

static bool hold_bytes(struct us_record *held, struct us_bytes bytes)
{
    uint8_t *copy;
    struct us_chunk *chunk = us_chunk_create(bytes.size, &copy);
    if (chunk)
        held->bytes = (struct us_bytes){memcpy(copy, bytes.data, bytes.size), bytes.size};
    us_let_go(held);
    held->chunk = chunk;
    return chunk != NULL;
}

/* All but the bytes. */
static void take_over(struct us_record *held, const struct us_record *sample)
{
    us_let_go(held);
    *held = *sample;
    held->chunk = NULL;
}

bool us_hold_copy(struct us_record *held, const struct us_record *sample)
{
    take_over(held, sample);
    return hold_bytes(held, sample->bytes);
}

bool us_hold_sample(struct us_record *held, const struct us_record *sample)
{
    /* One long wait would otherwise pin a whole block of records. */
    if (sample->bytes.size == us_size_in_header(sample->bytes.data, US_HOST_BIG_ENDIAN))
        return us_hold_copy(held, sample);
    us_chunk_retain(sample->chunk);
    us_let_go(held);
    *held = *sample;
    return true;
}

bool us_hold_encoded(struct us_record *held, struct us_encoder *encoder)
{
    bool ok = !encoder->failed && hold_bytes(held, us_encoded(encoder));
    us_encoder_free(encoder);
    return ok;
}

bool us_hold_kernel_side(struct us_record *held, const struct us_record *sample)
{
    struct us_sample_fields fields;
    take_over(held, sample);
    if (!us_parse_sample(sample, &fields))
        return true;
    uint32_t kept = 0;
    while (kept < fields.chain.count && us_word(fields.chain, kept) != (uint64_t)PERF_CONTEXT_USER)
        kept++;
    fields.chain.count = kept;
    fields.user_regs = fields.intr_regs = (struct us_recorded_regs){0};
    fields.stack = (struct us_bytes){0};
    struct us_encoder out = {.big_endian = US_HOST_BIG_ENDIAN};
    us_encode_sample(&out, sample->event, sample->misc, &fields);
    return us_hold_encoded(held, &out);
}

static void put_field(struct us_record *sample, uint64_t field, uint64_t value)
{
    size_t offset = us_sample_offset(sample->event->attr.sample_type, field);
    memcpy((uint8_t *)sample->bytes.data + offset, &value, sizeof value);
}

void us_restamp_sample(struct us_record *sample, uint64_t time, uint64_t period, uint16_t misc)
{
    memcpy((uint8_t *)sample->bytes.data + offsetof(struct perf_event_header, misc), &misc,
           sizeof misc);
    put_field(sample, PERF_SAMPLE_TIME, time);
    put_field(sample, PERF_SAMPLE_PERIOD, period);
    sample->time = time;
    sample->misc = misc;
}

void us_readdress_sample(struct us_record *sample, uint64_t address)
{
    put_field(sample, PERF_SAMPLE_ADDR, address);
}
