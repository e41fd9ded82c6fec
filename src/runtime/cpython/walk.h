/* Walks one thread's Python frames into a capture. BPF runs this at a sample's instant, and the
 * recorder for a thread that was asleep before the recording. The file that includes it defines
 * PYTHON_LOOP(), which does what bpf_loop() does, python_fetch() and python_seen_slot(). */
#ifndef US_RUNTIME_CPYTHON_WALK_H
#define US_RUNTIME_CPYTHON_WALK_H

#include "runtime/cpython/traits.h"

#include <stddef.h>

enum {
    PYTHON_MOST_THREADS = 4096,
    PYTHON_LARGEST_COPY = 4096,
    PYTHON_FIRST_MARK_OWNER = 3,
    PYTHON_KNOWN_CODES = 32,
    PYTHON_PAGE = 4096,
    PYTHON_NEIGHBOUR = 1024, /* frames so close to each other are taken for a stack of them */
    /* A thread's id is the address of the C library's data on it, at or below the thread pointer.
     */
    PYTHON_THREAD_DATA = 4096,
};

/* The thread stands still during a walk, so its frames' code does not change. */
struct python_known_code {
    uint64_t code, copies;
    uint32_t fingerprint, unused;
};

/* All state is in here, where no verifier takes it for a constant. */
struct python_walk {
    struct python_reader reader;
    uint64_t thread_pointer, salt;
    uint64_t interpreter, thread, frame, last_frame, base_frame;
    uint64_t caller; /* the frame that called the innermost evaluator, until the walk has met it */
    uint64_t window_start, window_end;
    uint32_t size;
    struct python_known_code known[PYTHON_KNOWN_CODES];
    uint64_t frame_block[PYTHON_BLOCK_WORDS];
    uint64_t window[(PYTHON_PAGE + US_PYTHON_BLOCK) / 8];
    union {
        struct {
            struct us_python_capture header;
            struct us_python_frame frames[US_PYTHON_MOST_FRAMES];
        };
        uint8_t bytes[US_PYTHON_CAPTURE_SIZE + sizeof(struct us_python_copy) + PYTHON_LARGEST_COPY];
    };
};

/* Holds `key` if what names that code was sent lately. May be null. */
PYTHON_INLINE uint64_t *python_seen_slot(struct python_walk *walk, uint64_t key);

PYTHON_INLINE void python_move_to(struct python_walk *walk, uint64_t frame)
{
    walk->frame = frame == walk->base_frame ? 0 : frame;
}

/* A thread that is about to start has a state with its parent's id, but no frames. */
static long python_try_thread(uint32_t step, struct python_walk **context)
{
    (void)step;
    struct python_walk *walk = *context;
    const struct us_python_plan *plan = &walk->reader.plan;
    uint64_t thread = walk->thread;
    if (!thread) {
        if (!walk->interpreter)
            return 1;
        walk->thread = python_word(&walk->reader, walk->interpreter + plan->interpreter_threads);
        walk->interpreter = python_word(&walk->reader, walk->interpreter + plan->interpreter_next);
        return 0;
    }
    if (walk->thread_pointer - python_word(&walk->reader, thread + plan->thread_id) <
        PYTHON_THREAD_DATA) {
        uint64_t holder = thread;
        if (plan->thread_c_frame != US_PYTHON_ABSENT)
            walk->header.c_frame = python_word(&walk->reader, thread + plan->thread_c_frame);
        if (plan->frame_is_in_c_frame)
            holder = walk->header.c_frame;
        if (plan->thread_base_frame != US_PYTHON_ABSENT)
            walk->base_frame = python_word(&walk->reader, thread + plan->thread_base_frame);
        python_move_to(walk, python_word(&walk->reader, holder + plan->current_frame));
        if (plan->frame_is_in_c_frame)
            walk->caller = python_word(&walk->reader,
                                       python_word(&walk->reader, holder + plan->c_frame_previous) +
                                           plan->current_frame);
        if (walk->frame || walk->caller)
            return 1;
    }
    walk->thread = python_word(&walk->reader, thread + plan->thread_next);
    return 0;
}

/* Null if it is no code. */
PYTHON_INLINE const struct python_known_code *python_know(struct python_walk *walk, uint64_t code)
{
    uint64_t slot = code * 0x9e3779b97f4a7c15U >> 32;
    PYTHON_OPAQUE(slot);
    struct python_known_code *known = &walk->known[slot % PYTHON_KNOWN_CODES];
    if (code && known->code == code)
        return known;
    if (!code || !python_identify(&walk->reader, code))
        return NULL;
    known->code = code;
    known->copies = python_field(walk->reader.code_block, walk->reader.plan.code_copies);
    known->fingerprint = python_fingerprint(&walk->reader.traits);
    return known;
}

/* Null if it cannot be read. From 3.11 a caller's frame mostly lies just below its callee's, and
 * one read then fetches the rest of their page. */
PYTHON_INLINE const uint64_t *python_frame_block(struct python_walk *walk)
{
    uint64_t frame = walk->frame, size = walk->reader.plan.frame_size, end = frame + size;
    uint64_t distance = walk->last_frame - frame;
    walk->last_frame = frame;
    if (frame < walk->window_start || end > walk->window_end || frame % 8) {
        if (distance > PYTHON_NEIGHBOUR || frame % 8)
            return python_read(&walk->reader, walk->frame_block, size, US_PYTHON_BLOCK, frame)
                       ? walk->frame_block
                       : NULL;
        walk->window_start = frame - frame % PYTHON_PAGE;
        walk->window_end = end;
        if (!python_read(&walk->reader, walk->window, end - walk->window_start, sizeof walk->window,
                         walk->window_start))
            return NULL;
    }
    uint64_t word = (frame - walk->window_start) / 8;
    PYTHON_OPAQUE(word);
    if (word >= PYTHON_PAGE / 8)
        return NULL;
    PYTHON_OPAQUE(word);
    return walk->window + word;
}

PYTHON_INLINE int32_t python_position(struct python_walk *walk, const uint64_t *block,
                                      const struct python_known_code *known)
{
    const struct us_python_plan *plan = &walk->reader.plan;
    uint64_t position = python_field(block, plan->frame_position);
    if (plan->position_scale)
        return (int32_t)((uint32_t)position * plan->position_scale);
    uint64_t start = known->code + plan->code_instructions;
    if (plan->frame_copy != US_PYTHON_ABSENT) {
        uint64_t index = (uint32_t)python_field(block, plan->frame_copy);
        start = python_word(&walk->reader, known->copies + 8 + index * 8);
    }
    return position - start + 2 < INT32_MAX ? (int32_t)(position - start) : INT32_MAX;
}

PYTHON_INLINE uint64_t python_tags(const struct us_python_plan *plan, const uint64_t *block)
{
    bool is_entry = plan->position_scale || (plan->frame_is_entry != US_PYTHON_ABSENT &&
                                             (uint8_t)python_field(block, plan->frame_is_entry));
    bool is_paused = plan->frame_state != US_PYTHON_ABSENT &&
                     (uint8_t)python_field(block, plan->frame_state) != plan->state_running;
    return (is_entry ? US_PYTHON_ENTRY : 0) | (is_paused ? US_PYTHON_PAUSED : 0);
}

static long python_take_frame(uint32_t step, struct python_walk **context)
{
    (void)step;
    struct python_walk *walk = *context;
    const struct us_python_plan *plan = &walk->reader.plan;
    uint64_t index = walk->header.frame_count;
    PYTHON_OPAQUE(index);
    if (index >= US_PYTHON_MOST_FRAMES)
        return 1;
    PYTHON_OPAQUE(index);
    struct us_python_frame *frame = &walk->frames[index];
    walk->header.end = US_PYTHON_BROKEN;
    const uint64_t *block = python_frame_block(walk);
    if (!block)
        return 1;
    uint64_t code = python_field(block, plan->frame_code) & ~(uint64_t)US_PYTHON_TAGS;
    bool is_mark = plan->frame_owner != US_PYTHON_ABSENT &&
                   (uint8_t)python_field(block, plan->frame_owner) >= PYTHON_FIRST_MARK_OWNER;
    if (is_mark) {
        *frame = (struct us_python_frame){.code = walk->frame | US_PYTHON_ENTRY_MARK};
    } else {
        const struct python_known_code *known = python_know(walk, code);
        if (!known)
            return 1;
        *frame = (struct us_python_frame){code | python_tags(plan, block), known->fingerprint,
                                          python_position(walk, block, known)};
    }
    walk->header.frame_count++;
    python_move_to(walk, python_field(block, plan->frame_previous));
    if (walk->frame == walk->caller)
        walk->caller = 0;
    if (is_mark && walk->caller)
        return 1;
    walk->header.end = walk->frame ? US_PYTHON_TOO_DEEP : US_PYTHON_WHOLE;
    return !walk->frame;
}

/* False only if there is no room. What is too large or cannot be read is left for the reader. */
PYTHON_APART bool python_copy(struct python_walk *walk, uint64_t address, uint64_t size)
{
    uint64_t at = walk->size;
    PYTHON_OPAQUE(at);
    if (at > US_PYTHON_CAPTURE_SIZE)
        return false;
    PYTHON_OPAQUE(at);
    at &= ~(uint64_t)7; /* as it is already; riscv64's verifier must see that */
    struct us_python_copy *copy = (struct us_python_copy *)(walk->bytes + at);
    if (!python_read(&walk->reader, copy + 1, size, PYTHON_LARGEST_COPY, address))
        return true;
    *copy = (struct us_python_copy){address, size};
    uint64_t end = at + sizeof *copy + (size + 7) / 8 * 8;
    if (end > US_PYTHON_CAPTURE_SIZE)
        return false;
    walk->size = (uint32_t)end;
    return true;
}

/* Of a table that is too large, the reader still needs what went into the fingerprint. */
PYTHON_APART bool python_copy_lines(struct python_walk *walk, uint64_t lines)
{
    uint64_t size = walk->reader.plan.bytes_text +
                    python_word(&walk->reader, lines + walk->reader.plan.object_length);
    if (size <= PYTHON_LARGEST_COPY)
        return python_copy(walk, lines, size);
    return python_copy(walk, lines, walk->reader.plan.bytes_text) &&
           python_copy(walk, lines + size - PYTHON_ENDING, PYTHON_ENDING);
}

PYTHON_APART bool python_copy_string(struct python_walk *walk, uint64_t string)
{
    uint64_t text_size;
    return python_copy(walk, string, python_string_size(&walk->reader, string, &text_size));
}

/* Code may be freed within the millisecond, as a module's is, or its process may end. */
static long python_copy_new_code(uint32_t step, struct python_walk **context)
{
    struct python_walk *walk = *context;
    const struct us_python_plan *plan = &walk->reader.plan;
    uint64_t index = step;
    PYTHON_OPAQUE(index);
    if (index >= US_PYTHON_MOST_FRAMES)
        return 1;
    PYTHON_OPAQUE(index);
    const struct us_python_frame *frame = &walk->frames[index];
    uint64_t code = frame->code & ~(uint64_t)US_PYTHON_TAGS;
    uint64_t key = (code + walk->salt) * 0x9e3779b97f4a7c15U + frame->fingerprint;
    uint64_t *seen = python_seen_slot(walk, key);
    if (!seen || *seen == key || (frame->code & US_PYTHON_ENTRY_MARK) ||
        !python_read_code(&walk->reader, code))
        return 0;
    uint32_t size = walk->size;
    if (!python_copy(walk, code, plan->code_size) ||
        !python_copy_string(walk, walk->reader.traits.name) ||
        !python_copy_string(walk, walk->reader.traits.file) ||
        !python_copy_lines(walk, walk->reader.traits.lines)) {
        walk->size = size;
        return 1;
    }
    *seen = key;
    return 0;
}

PYTHON_INLINE void python_take_thread(struct python_walk *walk)
{
    PYTHON_LOOP(PYTHON_MOST_THREADS, python_try_thread, &walk);
    if (walk->frame)
        PYTHON_LOOP(US_PYTHON_MOST_FRAMES, python_take_frame, &walk);
}

/* Leaves `size` bytes in a walk whose plan, thread pointer and salt are set. */
PYTHON_INLINE void python_walk_thread(struct python_walk *walk)
{
    walk->header = (struct us_python_capture){.code_type = walk->reader.plan.code_type};
    walk->thread = walk->frame = walk->caller = walk->last_frame = walk->base_frame = 0;
    walk->window_start = walk->window_end = 0;
    walk->reader.traits.file = 0;
    __builtin_memset(walk->known, 0, sizeof walk->known);
    walk->interpreter = python_word(&walk->reader, walk->reader.plan.first_interpreter);
    python_take_thread(walk);
    /* 3.11 and 3.12 link a C frame before they fill it in. */
    if (walk->caller && walk->header.end != US_PYTHON_TOO_DEEP) {
        walk->frame = walk->caller;
        walk->caller = walk->header.frame_count = 0;
        walk->header.is_entering = true;
        PYTHON_LOOP(US_PYTHON_MOST_FRAMES, python_take_frame, &walk);
    }
    /* The thread came into a subinterpreter from an older one. Marks show whether they fit. */
    if (walk->header.end == US_PYTHON_WHOLE && walk->interpreter &&
        walk->reader.plan.frame_owner != US_PYTHON_ABSENT) {
        walk->thread = 0;
        python_take_thread(walk);
    }
    walk->size = (uint32_t)(sizeof walk->header + walk->header.frame_count * sizeof *walk->frames);
    if (walk->header.end == US_PYTHON_WHOLE)
        PYTHON_LOOP(walk->header.frame_count, python_copy_new_code, &walk);
}

#endif
