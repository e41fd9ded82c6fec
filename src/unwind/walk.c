/* The walk runs fast while rules are simple and callers pass every check, tracking only SP and the
 * frame pointer. Anything else is left to a full step. If that lacks a register which the fast
 * steps dropped, they are done again in full. */
#include "unwind/walk.h"

#include "unwind/fast.h"
#include "unwind/guided_step.h"
#include "unwind/lookahead.h"
#include "unwind/unwinder.h"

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
    free(unwinder->chain_sites);
    free(unwinder);
}

void us_unwinder_set_guide(struct us_unwinder *unwinder, const struct us_guide *guide)
{
    unwinder->guide = guide;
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
    const struct us_guide *guide = unwinder->guide;
    struct us_walk walk = {.cache = &unwinder->cache, .snapshot = snapshot};
    struct us_activation positions[3];
    struct us_activation *now = positions;
    us_walk_start(&walk, now);
    stack->frames[0] = now->frame;
    stack->count = 1;
    stack->caller_missing = false;

    /* The last position at which no register had been dropped, and the frames up to it. */
    struct us_activation *whole = now;
    size_t whole_count = 1;
    size_t full_until = 0;
    for (;;) {
        struct us_activation *next = spare(positions, now, whole);
        if (stack->count > full_until &&
            (guide ? us_run_fast_to_claim(guide, &walk, now, next, stack)
                   : us_run_fast(&walk, now, next, stack))) {
            now = next;
            next = spare(positions, now, whole);
        }
        enum us_guidance guidance =
            guide ? us_ask_guide(guide, &walk, now, next, now != whole) : US_GUIDE_PASSES;
        bool is_guided = guidance != US_GUIDE_PASSES;
        bool stepped = is_guided ? guidance == US_GUIDE_STEPPED : us_find_caller(&walk, now, next);
        if (is_guided ? guidance == US_GUIDE_LACKS_REGISTER
                      : walk.lacked_register && now != whole) {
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
        stack->caller_missing |= next->frame.callee_skipped;
        /* A guide is never asked again about a frame that it has left. */
        if (now == whole || is_guided) {
            whole = next;
            whole_count = stack->count;
        }
        now = next;
    }
    stack->end = walk.end;
    stack->dump_needed = walk.end == US_END_STACK_TRUNCATED ? walk.dump_needed : 0;
    stack->last_fp =
        us_regs_has(&now->regs, snapshot->arch->fp) ? now->regs.value[snapshot->arch->fp] : 0;
}
