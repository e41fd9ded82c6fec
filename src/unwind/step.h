/* One step of a walk, from a frame to its caller, with every rule and every check. */
#ifndef US_UNWIND_STEP_H
#define US_UNWIND_STEP_H

#include "unwind/cache.h"
#include "unwind/frame.h"

struct us_unwinder {
    struct us_cache cache;
    struct us_chain_cache *chain_cache;
    bool full_walk_only; /* for the test that holds the fast walk against the full one */
};

/* All that a walk knows at its latest frame. */
struct us_activation {
    struct us_frame frame;
    enum us_isa isa;
    struct us_regs regs;
    uint64_t floor;  /* SP; a lower bound for it while SP is not known */
    unsigned stalls; /* steps in a row that did not move SP */
};

enum { US_REGIONS_KEPT = 8 };

struct us_walk {
    struct us_cache *cache;
    const struct us_snapshot *snapshot;
    const struct us_region *regions[US_REGIONS_KEPT]; /* the last few that were found */
    size_t regions_found;
    bool probing; /* only trying out a guess, and so not to make more */

    /* Set by a step. */
    bool lacked_register; /* with more registers known, it might have gone otherwise */
    enum us_end end;
    uint64_t dump_needed;
};

/* Null when nothing executable is mapped there. */
static inline const struct us_region *us_walk_region(struct us_walk *walk, uint64_t address)
{
    for (size_t i = 0; i < US_REGIONS_KEPT && walk->regions[i]; i++)
        if (address - walk->regions[i]->start < walk->regions[i]->end - walk->regions[i]->start)
            return walk->regions[i];
    const struct us_space *space = walk->snapshot->space;
    const struct us_region *region = space->find(space->context, address);
    if (region)
        walk->regions[walk->regions_found++ % US_REGIONS_KEPT] = region;
    return region;
}

/* The frame's binary, or null when it has none that this task could run. */
static inline struct us_module *us_frame_module(const struct us_arch *arch,
                                                const struct us_frame *frame)
{
    const struct us_region *region = frame->region;
    return region && region->kind == US_REGION_MODULE && region->module->arch == arch
               ? region->module
               : NULL;
}

/* The frame must be in a binary. */
static inline const struct us_cached *us_ask(struct us_cache *cache, const struct us_frame *frame,
                                             enum us_isa isa, enum us_question question)
{
    struct us_site site = {frame->ip - frame->region->bias, frame->exact, isa};
    return us_cache_get(cache, frame->region->module, site, question);
}

/* A frame's `stack_offset`; the largest value stands for "on another stack". */
static inline uint32_t us_stack_offset(const struct us_memory *stack, uint64_t sp)
{
    return sp - stack->address < UINT32_MAX ? (uint32_t)(sp - stack->address) : UINT32_MAX;
}

/* In halves: GCC copies anything larger with `rep movs`, which is slow to start. */
static inline void us_copy_regs(struct us_regs *to, const struct us_regs *from)
{
    const size_t half = sizeof *to / 2;
    memcpy(to, from, half);
    memcpy((char *)to + half, (const char *)from + half, sizeof *to - half);
}

/* Finds the caller of `callee`, or returns false and says why there is none. */
bool us_step(struct us_walk *walk, const struct us_activation *callee,
             struct us_activation *caller);

#endif
