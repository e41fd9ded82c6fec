/* The programs' working memory, and their way out to the recorder. */
#ifndef US_RECORD_BPF_PROGRAM_LANES_BPF_H
#define US_RECORD_BPF_PROGRAM_LANES_BPF_H

#include "record/bpf/program/kernel.bpf.h"

struct lane {
    uint32_t number, samples;
    uint64_t deep_copies_paid_until, waits_paid_until; /* see within_budget() */
    struct us_wire_page page;
    union {
        struct us_wire_sample sample;
        struct us_wire_whole_sample whole;
        struct us_wire_moment moment;
    };
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, uint32_t);
    __type(value, struct lane);
} lanes SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, uint32_t);
    __type(value, uint32_t);
} outputs SEC(".maps");

static __always_inline struct lane *find_lane(enum us_wire_lane kind)
{
    uint32_t number = bpf_get_smp_processor_id() * US_WIRE_LANES_PER_CPU + kind;
    struct lane *lane = bpf_map_lookup_elem(&lanes, &number);
    if (lane)
        lane->number = number;
    return lane;
}

/* False if the ring is full, which the kernel counts as one lost record. */
static __always_inline bool send(void *context, const struct lane *lane, enum us_wire_kind kind,
                                 struct us_wire_piece *piece, uint64_t size)
{
    piece->cookie = settings.cookie;
    piece->kind = kind;
    piece->lane = (uint16_t)lane->number;
    return !bpf_perf_event_output(context, &outputs, BPF_F_CURRENT_CPU, &piece->cookie,
                                  size - sizeof piece->raw_size);
}

/* Work is paid for with time, and may run up so much debt. */
static __always_inline bool within_budget(uint64_t paid_until, uint64_t now, uint64_t debt)
{
    return paid_until < now + debt;
}

static __always_inline void charge(uint64_t *paid_until, uint64_t now, uint64_t price)
{
    *paid_until = (*paid_until > now ? *paid_until : now) + price;
}

#endif
