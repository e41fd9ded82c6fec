#include "unwind/guide.h"

#include "unwind/lookahead.h"
#include "unwind/unwinder.h"

static bool stop(struct us_walk *walk, enum us_end end)
{
    walk->end = end;
    return false;
}

static bool find_caller(const struct us_guide *guide, struct us_walk *walk,
                        const struct us_activation *callee, struct us_activation *caller)
{
    const struct us_snapshot *snapshot = walk->snapshot;
    unsigned sp = snapshot->arch->sp;
    caller->regs.pc = caller->regs.known = 0;
    struct us_guide_step step = {snapshot, &callee->frame, &callee->regs, &caller->regs};
    enum us_guidance guidance =
        us_regs_has(&callee->regs, sp) ? guide->step(guide->context, &step) : US_GUIDE_PASSES;
    if (guidance == US_GUIDE_PASSES)
        return us_find_caller(walk, callee, caller);
    if (guidance == US_GUIDE_STUCK || !us_regs_has(&caller->regs, sp))
        return stop(walk, US_END_NO_UNWIND_INFO);
    uint64_t ip = caller->regs.pc, floor = caller->regs.value[sp];
    if (guidance == US_GUIDE_TRUNCATED) {
        walk->dump_needed = floor - snapshot->stack.address;
        return stop(walk, US_END_STACK_TRUNCATED);
    }
    const struct us_region *region = us_walk_region(walk, ip - 1);
    if (!region || floor < callee->floor + !callee->frame.exact)
        return stop(walk, US_END_NO_UNWIND_INFO);
    caller->frame = (struct us_frame){ip, region, US_VIA_RUNTIME,
                                      .stack_offset = us_stack_offset(&snapshot->stack, floor)};
    caller->isa = US_ISA_UNKNOWN;
    caller->floor = floor;
    caller->stalls = floor == callee->floor;
    return true;
}

void us_unwinder_set_guide(struct us_unwinder *unwinder, const struct us_guide *guide)
{
    unwinder->guide = guide;
}

/* Generated code can lie inside a binary, so no frame may pass on the fast path unasked. */
void us_unwind_guided(struct us_unwinder *unwinder, const struct us_snapshot *snapshot,
                      struct us_stack *stack)
{
    struct us_walk walk = {.cache = &unwinder->cache, .snapshot = snapshot};
    struct us_activation positions[2];
    size_t now = 0;
    us_walk_start(&walk, positions);
    stack->caller_missing = false;
    for (stack->count = 0;; now = !now) {
        if (stack->count == stack->capacity) {
            walk.end = US_END_DEPTH_LIMIT;
            break;
        }
        stack->frames[stack->count++] = positions[now].frame;
        stack->caller_missing |= positions[now].frame.callee_skipped;
        if (!find_caller(unwinder->guide, &walk, &positions[now], &positions[!now]))
            break;
    }
    stack->end = walk.end;
    stack->dump_needed = walk.end == US_END_STACK_TRUNCATED ? walk.dump_needed : 0;
    stack->last_fp = 0;
}
