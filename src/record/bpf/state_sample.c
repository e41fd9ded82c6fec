#include "record/bpf/state_sample.h"

#include "record/held_sample.h"
#include "source/format.h"

static struct us_words words_of(const uint64_t *words, uint32_t count)
{
    return (struct us_words){(const uint8_t *)words, count, US_HOST_BIG_ENDIAN};
}

/* `fields` lacks the thread, the time and the registers. */
static bool encode(const struct us_sample_fields *fields, uint32_t abi, const uint64_t *by_number,
                   struct us_record *record)
{
    uint64_t registers[US_WIRE_REGISTERS];
    uint32_t count = 0;
    for (unsigned bit = 0; bit < US_WIRE_REGISTERS; bit++)
        if (record->event->attr.user_regs_mask >> bit & 1)
            registers[count++] = by_number[bit];
    struct us_sample_fields whole = *fields;
    whole.time = record->time;
    whole.pid = record->pid;
    whole.tid = record->tid;
    whole.user_regs = (struct us_recorded_regs){
        .present = true, .abi = abi, .values = words_of(registers, count)};
    record->type = PERF_RECORD_SAMPLE;
    struct us_encoder out = {.big_endian = US_HOST_BIG_ENDIAN};
    us_encode_sample(&out, record->event, record->misc, &whole);
    record->chunk = NULL;
    return us_hold_encoded(record, &out);
}

bool us_sample_of_state(const struct us_wire_state *state, uint32_t cpu, struct us_record *record)
{
    uint64_t chain[1 + US_WIRE_KERNEL_FRAMES] = {(uint64_t)PERF_CONTEXT_KERNEL};
    uint32_t frames = state->kernel_count <= US_WIRE_KERNEL_FRAMES ? state->kernel_count : 0;
    memcpy(chain + 1, state->kernel, frames * sizeof *chain);
    struct us_sample_fields fields = {
        .ip = chain[1], .period = 1, .cpu = cpu, .chain = words_of(chain, frames ? 1 + frames : 0)};
    record->misc = frames ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    return encode(&fields, state->abi, state->registers, record);
}

static uint64_t *append_context(uint64_t *end, uint64_t marker, const uint8_t *entries,
                                size_t count)
{
    if (!count)
        return end;
    *end = marker;
    return mempcpy(end + 1, entries, count * sizeof *end);
}

bool us_sample_of_piece(const struct us_wire_whole_sample *sample, uint64_t ip,
                        const uint8_t *entries, struct us_record *record)
{
    uint64_t chain[2 + US_WIRE_CHAIN], *end = chain;
    if (!(record->event->attr.flags & US_ATTR_EXCLUDE_CALLCHAIN_KERNEL))
        end = append_context(end, (uint64_t)PERF_CONTEXT_KERNEL, entries, sample->kernel_count);
    end = append_context(end, (uint64_t)PERF_CONTEXT_USER,
                         entries + sample->kernel_count * sizeof *end, sample->user_count);
    struct us_sample_fields fields = {.ip = ip,
                                      .period = sample->period,
                                      .cpu = sample->piece.lane / US_WIRE_LANES_PER_CPU,
                                      .chain = words_of(chain, (uint32_t)(end - chain))};
    return encode(&fields, sample->abi, sample->registers, record);
}

bool us_sampled_stack_pointer(const struct us_arch *kernel, const struct us_record *record,
                              uint64_t *sp)
{
    struct us_sample_fields sample;
    if (!us_parse_sample(record, &sample) || !sample.user_regs.abi)
        return false;
    struct us_perf_regs recorded = {.abi = (enum us_abi)sample.user_regs.abi,
                                    .mask = record->event->attr.user_regs_mask,
                                    .values = sample.user_regs.values};
    const struct us_arch *task = us_arch_of_task(kernel, recorded.abi);
    struct us_regs regs;
    if (!task)
        return false;
    us_arch_import_regs(kernel, task, &recorded, 0, &regs);
    *sp = us_regs_has(&regs, task->sp) ? regs.value[task->sp] : 0;
    return *sp != 0;
}
