/* The chain of a sample that the collector writes by itself: the kernel's frames, and then the
 * return addresses along the thread's frame pointers. The kernel would follow those until it takes
 * a page fault, which is a large part of what a sample costs. */
#ifndef US_RECORD_BPF_PROGRAM_CHAIN_BPF_H
#define US_RECORD_BPF_PROGRAM_CHAIN_BPF_H

#include "record/bpf/program/stack.bpf.h"

enum { LOWEST_STACK = 64 << 10, LOWEST_CODE = 4096 };

struct frame_walk {
    struct us_wire_whole_sample *sample;
    uint64_t record;
    uint32_t first; /* the word of `bytes` at which the user's entries begin */
    uint32_t is_narrow;
};

/* Null if the chain has no room for so many words. */
static __always_inline uint64_t *chain_at(struct us_wire_whole_sample *sample, uint64_t word,
                                          uint64_t words)
{
    OPAQUE(word);
    if (word > sizeof sample->copy.bytes / 8 + US_WIRE_CHAIN - words)
        return NULL;
    OPAQUE(word);
    return (uint64_t *)sample->copy.bytes + word;
}

static __always_inline bool read_record(const struct frame_walk *walk, uint64_t words[2])
{
    const struct us_wire_copy *copy = &walk->sample->copy;
    if (walk->is_narrow) {
        uint32_t halves[2];
        bool failed = bpf_probe_read_user(halves, sizeof halves, (void *)walk->record);
        words[0] = halves[0];
        words[1] = halves[1];
        return !failed;
    }
    uint64_t offset = walk->record - copy->address;
    OPAQUE(offset);
    if (offset > US_WIRE_INLINE || copy->pages)
        return !bpf_probe_read_user(words, 16, (void *)walk->record);
    OPAQUE(offset);
    const uint64_t *copied = (const uint64_t *)(copy->bytes + offset);
    words[0] = copied[0];
    words[1] = copied[1];
    return offset + 16 <= copy->size || !bpf_probe_read_user(words, 16, (void *)walk->record);
}

static long follow_record(uint32_t step, struct frame_walk *walk)
{
    uint64_t words[2], *entry = chain_at(walk->sample, (uint64_t)walk->first + 1 + step, 1);
    if (!entry || walk->record < LOWEST_STACK || walk->record >> US_OWN_USER_ADDRESS_BITS ||
        walk->record & (walk->is_narrow ? 3 : 7) || !read_record(walk, words))
        return 1;
    uint64_t caller = words[US_OWN_FRAME_RETURN_ADDRESS];
    walk->record = words[US_OWN_FRAME_NEXT];
    *entry = caller;
    walk->sample->user_count = (uint16_t)(step + 2);
    return caller < LOWEST_CODE || caller >> US_OWN_USER_ADDRESS_BITS;
}

/* Once the sample has its registers and its copy. Returns the size of the sample. */
static __always_inline uint64_t add_chain(void *context, struct us_wire_whole_sample *sample)
{
    uint64_t first = ((uint64_t)sample->copy.runtime_offset + sample->copy.runtime_size + 7) / 8;
    uint64_t *entries = chain_at(sample, first, US_WIRE_CHAIN);
    uint32_t kernel_count = 0;
    if (entries && !us_interrupted_user_code(context))
        kernel_count = frames_in(bpf_get_stack(context, entries, US_WIRE_CHAIN * 8, 0));
    sample->kernel_count = (uint16_t)kernel_count;
    sample->user_count = 0;
    entries = chain_at(sample, first + kernel_count, 1);
    if (entries && sample->abi && kernel_count < US_WIRE_CHAIN) {
        *entries = sample->registers[US_OWN_SAMPLE_PC];
        sample->user_count = 1;
        bool is_narrow = sample->abi == PERF_SAMPLE_REGS_ABI_32;
        uint64_t record = sample->registers[US_OWN_SAMPLE_FP];
        struct frame_walk walk = {sample, is_narrow ? (uint32_t)record : record,
                                  (uint32_t)first + kernel_count, is_narrow};
        bpf_loop(US_WIRE_CHAIN - kernel_count - 1, follow_record, &walk, 0);
    }
    uint64_t words = first + sample->kernel_count + sample->user_count;
    OPAQUE(words);
    if (words > sizeof sample->copy.bytes / 8 + US_WIRE_CHAIN)
        words = 0;
    OPAQUE(words);
    return __builtin_offsetof(struct us_wire_whole_sample, copy.bytes) + words * 8;
}

#endif
