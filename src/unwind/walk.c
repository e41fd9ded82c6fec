/* The walk runs fast while rules are simple and callers pass every check, tracking only SP and the
 * frame pointer. Anything else is left to a full step. If that lacks a register which the fast
 * steps dropped, they are done again in full. */
#include "unwind/expression.h"
#include "unwind/fast.h"

struct us_unwinder *us_unwinder_create(void)
{
    struct us_unwinder *unwinder = calloc(1, sizeof *unwinder);
    if (unwinder && us_cache_init(&unwinder->cache))
        return unwinder;
    free(unwinder);
    return NULL;
}

void us_unwinder_destroy(struct us_unwinder *unwinder)
{
    if (!unwinder)
        return;
    us_cache_free(&unwinder->cache);
    free(unwinder->chain_cache);
    free(unwinder);
}

static void start(struct us_walk *walk, struct us_activation *position)
{
    const struct us_snapshot *snapshot = walk->snapshot;
    const struct us_arch *arch = snapshot->arch;
    const struct us_regs *regs = snapshot->regs;
    uint64_t ip = regs->pc & arch->code_mask;
    us_copy_regs(&position->regs, regs);
    position->isa = regs->pc & 1 ? us_return_isa(arch, regs->pc) : US_ISA_UNKNOWN;
    position->floor = us_regs_has(regs, arch->sp) ? regs->value[arch->sp] & us_word_mask(arch)
                                                  : snapshot->stack.address;
    position->stalls = 0;
    position->frame =
        (struct us_frame){ip, us_walk_region(walk, ip), US_VIA_SAMPLE, .exact = true,
                          .stack_offset = us_stack_offset(&snapshot->stack, position->floor)};
}

/* Of three positions, one that is neither of two. */
static struct us_activation *spare(struct us_activation positions[3],
                                   const struct us_activation *one,
                                   const struct us_activation *other)
{
    while (positions == one || positions == other)
        positions++;
    return positions;
}

void us_unwind(struct us_unwinder *unwinder, const struct us_snapshot *snapshot,
               struct us_stack *stack)
{
    struct us_walk walk = {.cache = &unwinder->cache, .snapshot = snapshot};
    struct us_activation positions[3];
    struct us_activation *now = positions;
    start(&walk, now);
    stack->frames[0] = now->frame;
    stack->count = 1;

    /* The last position at which no register had been dropped, and the frames up to it. */
    struct us_activation *whole = now;
    size_t whole_count = 1;
    size_t full_until = unwinder->full_walk_only ? SIZE_MAX : 0;
    for (;;) {
        struct us_activation *next = spare(positions, now, whole);
        if (stack->count > full_until && us_run_fast(&walk, now, next, stack)) {
            now = next;
            next = spare(positions, now, whole);
        }
        bool stepped = us_step(&walk, now, next);
        if (walk.lacked_register && now != whole) {
            full_until = stack->count;
            stack->count = whole_count;
            now = whole;
            continue;
        }
        if (!stepped)
            break;
        if (stack->count == stack->capacity) {
            walk.end = US_END_DEPTH_LIMIT;
            break;
        }
        stack->frames[stack->count++] = next->frame;
        if (now == whole) {
            whole = next;
            whole_count = stack->count;
        }
        now = next;
    }
    stack->end = walk.end;
    stack->dump_needed = walk.end == US_END_STACK_TRUNCATED ? walk.dump_needed : 0;
    stack->caller_missing = false;
}
