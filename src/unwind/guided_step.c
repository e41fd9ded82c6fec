#include "unwind/guided_step.h"

#include "unwind/fast.h"

bool us_run_fast_to_claim(const struct us_guide *guide, struct us_walk *walk,
                          const struct us_activation *from, struct us_activation *to,
                          struct us_stack *stack)
{
    if (!guide->claims)
        return us_run_fast(walk, from, to, stack);
    struct us_stack shorter = *stack;
    if (guide->claims(guide->context, walk->snapshot, &from->frame) ||
        !us_run_fast(walk, from, to, stack))
        return false;
    for (size_t i = shorter.count; i + 1 < stack->count; i++) {
        if (!guide->claims(guide->context, walk->snapshot, &stack->frames[i]))
            continue;
        shorter.capacity = i + 1;
        bool ran = us_run_fast(walk, from, to, &shorter);
        stack->count = shorter.count;
        return ran;
    }
    return true;
}

static enum us_guidance stop(struct us_walk *walk, enum us_end end)
{
    walk->end = end;
    return US_GUIDE_STUCK;
}

enum us_guidance us_ask_guide(const struct us_guide *guide, struct us_walk *walk,
                              const struct us_activation *callee, struct us_activation *caller,
                              bool regs_were_dropped)
{
    const struct us_snapshot *snapshot = walk->snapshot;
    unsigned sp = snapshot->arch->sp;
    caller->regs.pc = caller->regs.known = 0;
    struct us_guide_step step = {snapshot, &callee->frame, &callee->regs, &caller->regs,
                                 regs_were_dropped};
    enum us_guidance guidance =
        us_regs_has(&callee->regs, sp) ? guide->step(guide->context, &step) : US_GUIDE_PASSES;
    if (guidance == US_GUIDE_PASSES || guidance == US_GUIDE_LACKS_REGISTER)
        return guidance;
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
    return guidance;
}
