/* Copies the part of the current thread's stack that is in use. */
#ifndef US_RECORD_BPF_PROGRAM_STACK_BPF_H
#define US_RECORD_BPF_PROGRAM_STACK_BPF_H

#include "record/bpf/program/lanes.bpf.h"
#include "record/bpf/program/runtime.bpf.h"

enum {
    PERF_DUMP = 64 << 10,       /* what is copied of a stack whose end is unknown */
    MAIN_STACK_GAP = 128 << 20, /* the kernel maps nothing else so near below the main stack */
    ARGUMENTS = 256,            /* the unwinder knows the main thread's root by the start of argv */
    BLOCK_WORDS = 32,
    /* Deep copies may take a third of a CPU, so that no stack can bring its thread to a halt. */
    DEEP_COPY_PRICE = 3,
    DEEP_COPY_DEBT = 200 * 1000 * 1000,
};

/* Of one stack. It depends on the rings, which are mapped after the programs are loaded. */
volatile uint32_t max_pages SEC(".data.max_pages");

struct shadow {
    uint64_t known; /* the recorder holds the same bytes */
    struct us_wire_page page;
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __type(key, uint32_t);
    __type(value, struct shadow);
} shadows SEC(".maps");

static long note_mapping_end(struct task_struct *task, const void *mapping, uint64_t *end)
{
    *end = PROBED_FIELD(uint64_t, mapping, MAPPING_END);
    return 0;
}

/* Zero when unknown, as for a coroutine. A C library puts a thread's own data right above its
 * stack: glibc has the kernel clear a word in there, and musl's thread pointer leads there. */
static __always_inline uint64_t find_stack_top(struct task_struct *task, uint64_t sp)
{
    const void *memory = memory_of(task);
    if (!memory)
        return 0;
    uint64_t top = FIELD(uint64_t, memory, STACK_START) + ARGUMENTS;
    if (top - sp < MAIN_STACK_GAP)
        return top;
    top = PROBED_FIELD(uint64_t, task, CLEARED_AT_EXIT);
    if (!top)
        return 0;
    uint64_t thread_pointer = us_thread_pointer(task);
    if (thread_pointer - sp < top - sp)
        top = thread_pointer;
    if (top - sp <= PERF_DUMP)
        return top;
    if (top - sp >= MAIN_STACK_GAP || FIELD(int, task, THREAD_ID) == FIELD(int, task, PROCESS_ID))
        return 0;
    /* It may be another stack that lies below the thread's. If the mappings are busy, copy. */
    uint64_t mapping_end = top;
    bpf_find_vma(task, sp, note_mapping_end, &mapping_end, 0);
    return mapping_end >= top ? top : 0;
}

struct paging {
    void *context;
    struct lane *lane;
    struct us_wire_copy *copy;
    struct shadow *shadow;
    uint64_t innermost_page;
    uint32_t pages, pages_done;
    uint32_t stops_at_hole, failed, differs;
};

static long compare_block(uint32_t block, struct paging *paging)
{
    uint64_t first = (uint64_t)block * BLOCK_WORDS;
    OPAQUE(first);
    struct shadow *shadow = paging->shadow;
    if (!shadow || first > US_WIRE_PAGE / 8 - BLOCK_WORDS)
        return 1;
    OPAQUE(first);
    const uint64_t *now = paging->lane->page.words + first, *before = shadow->page.words + first;
    OPAQUE(now);
    OPAQUE(before);
    uint64_t difference = 0;
#pragma unroll
    for (int i = 0; i < BLOCK_WORDS; i++) {
        difference |= now[i] ^ before[i];
        OPAQUE(difference); /* or every word is loaded first, and spilled */
    }
    if (!difference)
        return 0;
    paging->differs = true;
    return 1;
}

static __always_inline struct shadow *find_shadow(const struct lane *lane, uint32_t page)
{
    uint32_t key = lane->number / US_WIRE_LANES_PER_CPU * settings.shadow_pages + page;
    return lane->number % US_WIRE_LANES_PER_CPU || page >= settings.shadow_pages
               ? NULL
               : bpf_map_lookup_elem(&shadows, &key);
}

static long send_page(uint32_t step, struct paging *paging)
{
    struct lane *lane = paging->lane;
    struct us_wire_page *page = &lane->page;
    uint32_t number = (paging->pages - 1 - step) % US_WIRE_MAX_PAGES;
    if (bpf_probe_read_user(page->words, US_WIRE_PAGE,
                            (void *)(paging->innermost_page + (uint64_t)step * US_WIRE_PAGE))) {
        paging->copy->bytes[number / 8] |= 1 << number % 8;
        if (paging->stops_at_hole && step)
            return 1;
        paging->pages_done = step + 1;
        return 0;
    }
    /* Not counted up: older verifiers take a loop to run once, and would take it for a constant. */
    paging->pages_done = step + 1;
    struct shadow *shadow = find_shadow(lane, number);
    if (shadow && shadow->known) {
        paging->shadow = shadow;
        paging->differs = false;
        bpf_loop(US_WIRE_PAGE / 8 / BLOCK_WORDS, compare_block, paging, 0);
        paging->shadow = NULL;
        if (!paging->differs)
            return 0;
    }
    page->piece.number = number;
    if (!send(paging->context, lane, US_WIRE_STACK_PAGE, &page->piece, sizeof *page)) {
        paging->failed = true;
        return 1;
    }
    if (shadow)
        shadow->known = !bpf_probe_read_kernel(shadow->page.words, US_WIRE_PAGE, page->words);
    return 0;
}

/* `top` is zero when unknown. False if the ring is full. */
static __always_inline bool send_pages(void *context, struct lane *lane, struct us_wire_copy *copy,
                                       uint64_t top)
{
    uint64_t start_time = bpf_ktime_get_ns();
    uint64_t innermost_page = copy->address & -(uint64_t)US_WIRE_PAGE;
    uint64_t pages = PERF_DUMP / US_WIRE_PAGE + 1, most = pages;
    if (within_budget(lane->deep_copies_paid_until, start_time, DEEP_COPY_DEBT))
        most = max_pages;
    if (top)
        pages = (top - innermost_page + US_WIRE_PAGE - 1) / US_WIRE_PAGE;
    struct paging paging = {context,
                            lane,
                            copy,
                            .innermost_page = innermost_page,
                            .pages = (uint32_t)(pages < most ? pages : most),
                            .stops_at_hole = !top};
    __builtin_memset((uint64_t *)copy->bytes, 0, US_WIRE_MAX_PAGES / 8);
    bpf_loop(paging.pages, send_page, &paging, 0);
    copy->pages = paging.pages;
    uint64_t end = innermost_page + (uint64_t)paging.pages_done * US_WIRE_PAGE;
    copy->size = (uint32_t)((top && top < end ? top : end) - copy->address);
    copy->runtime_offset = US_WIRE_MAX_PAGES / 8;
    if (paging.pages_done > PERF_DUMP / US_WIRE_PAGE + 1)
        charge(&lane->deep_copies_paid_until, start_time,
               (bpf_ktime_get_ns() - start_time) * DEEP_COPY_PRICE);
    return !paging.failed;
}

static __always_inline void copy_nothing(struct us_wire_copy *copy)
{
    copy->address = 0;
    copy->size = copy->pages = copy->runtime_offset = copy->runtime_size = 0;
}

/* Copies a stack that fits in one piece. Otherwise returns false, with its top in `*top`. */
static __always_inline bool copy_inline(struct task_struct *task, struct us_user_stack stack,
                                        struct us_wire_copy *copy, uint64_t *top)
{
    copy_nothing(copy);
    copy->address = stack.pointer - stack.red_zone;
    *top = find_stack_top(task, stack.pointer);
    uint64_t size = *top - copy->address;
    OPAQUE(size);
    if (size > US_WIRE_INLINE)
        return false;
    OPAQUE(size);
    if (bpf_probe_read_user(copy->bytes, size, (void *)copy->address))
        return false;
    copy->size = (uint32_t)size;
    copy->runtime_offset = ((uint32_t)size + 7) & ~7U;
    return true;
}

static __always_inline void finish_copy(const struct lane *lane, struct task_struct *task,
                                        struct us_wire_copy *copy)
{
    uint64_t offset = copy->runtime_offset;
    OPAQUE(offset);
    if (offset > US_WIRE_INLINE)
        return;
    OPAQUE(offset);
    copy->runtime_size = add_runtime_frames(lane->number, task, copy->bytes + offset);
}

/* False if the ring is full. */
static __always_inline bool copy_stack(void *context, struct lane *lane, struct task_struct *task,
                                       struct us_user_stack stack, struct us_wire_copy *copy)
{
    uint64_t top;
    if (!copy_inline(task, stack, copy, &top) && !send_pages(context, lane, copy, top))
        return false;
    finish_copy(lane, task, copy);
    return true;
}

/* Of the part that is in use. */
static __always_inline uint64_t size_of_copy(const struct us_wire_copy *copy)
{
    uint64_t used = (uint64_t)copy->runtime_offset + copy->runtime_size;
    OPAQUE(used);
    if (used > sizeof copy->bytes)
        used = 0;
    OPAQUE(used);
    return __builtin_offsetof(struct us_wire_copy, bytes) + used;
}

#endif
