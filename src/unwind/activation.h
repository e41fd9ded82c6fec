/* The state of a walk in progress, which every kind of step reads and writes. */
#ifndef US_UNWIND_ACTIVATION_H
#define US_UNWIND_ACTIVATION_H

#include "unwind/cache.h"
#include "unwind/expression.h"
#include "unwind/frame.h"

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

/* Sets `first` to the frame that was sampled. */
static inline void us_walk_start(struct us_walk *walk, struct us_activation *first)
{
    const struct us_snapshot *snapshot = walk->snapshot;
    const struct us_arch *arch = snapshot->arch;
    const struct us_regs *regs = snapshot->regs;
    uint64_t ip = regs->pc & arch->code_mask;
    us_copy_regs(&first->regs, regs);
    first->isa = regs->pc & 1 ? us_return_isa(arch, regs->pc) : US_ISA_UNKNOWN;
    first->floor = us_regs_has(regs, arch->sp) ? regs->value[arch->sp] & us_word_mask(arch)
                                               : snapshot->stack.address;
    first->stalls = 0;
    first->frame =
        (struct us_frame){ip, us_walk_region(walk, ip), US_VIA_SAMPLE, .exact = true,
                          .stack_offset = us_stack_offset(&snapshot->stack, first->floor)};
}

#endif
