#include "record/bpf/state_sample.h"

#include "perfdata/encode.h"
#include "source/format.h"

static struct us_words words_of(const uint64_t *words, uint32_t count)
{
    return (struct us_words){(const uint8_t *)words, count, US_HOST_BIG_ENDIAN};
}

bool us_sample_of_state(const struct us_wire_state *state, uint32_t cpu, struct us_record *record)
{
    uint64_t chain[1 + US_WIRE_KERNEL_FRAMES] = {(uint64_t)PERF_CONTEXT_KERNEL};
    uint32_t frames = state->kernel_count <= US_WIRE_KERNEL_FRAMES ? state->kernel_count : 0;
    memcpy(chain + 1, state->kernel, frames * sizeof *chain);
    uint64_t registers[US_WIRE_REGISTERS];
    uint32_t count = 0;
    for (unsigned bit = 0; bit < US_WIRE_REGISTERS; bit++)
        if (record->event->attr.user_regs_mask >> bit & 1)
            registers[count++] = state->registers[bit];
    struct us_sample_fields fields = {
        .ip = chain[1],
        .time = record->time,
        .period = 1,
        .pid = record->pid,
        .tid = record->tid,
        .cpu = cpu,
        .chain = words_of(chain, frames ? 1 + frames : 0),
        .user_regs = {.present = true, .abi = state->abi, .values = words_of(registers, count)},
    };
    record->type = PERF_RECORD_SAMPLE;
    record->misc = frames ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    struct us_encoder out = {.big_endian = US_HOST_BIG_ENDIAN};
    us_encode_sample(&out, record->event, record->misc, &fields);
    uint8_t *bytes;
    record->chunk = out.failed ? NULL : us_chunk_create(out.bytes.count, &bytes);
    if (record->chunk)
        record->bytes =
            (struct us_bytes){memcpy(bytes, out.bytes.items, out.bytes.count), out.bytes.count};
    us_encoder_free(&out);
    return record->chunk != NULL;
}
