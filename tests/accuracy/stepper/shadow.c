#include "shadow.h"

#include <stdlib.h>

void shadow_call(struct shadow *shadow, struct call call)
{
    if (shadow->depth == MAX_DEPTH || shadow->made_count == MAX_CALLS)
        abort();
    call.depth = shadow->depth;
    call.last_calls[0] = call.last_calls[1] = call.first_sample;
    if (shadow->depth) {
        size_t *last_calls = shadow->open[shadow->depth - 1].last_calls;
        last_calls[1] = last_calls[0];
        last_calls[0] = call.first_sample;
    }
    shadow->open[shadow->depth++] = call;
    for (size_t i = shadow->made_count; i-- && shadow->made[i].depth == call.depth;)
        if (shadow->made[i].return_address == call.return_address && shadow->made[i].sp == call.sp)
            return;
    shadow->made[shadow->made_count++] = call;
}

static void return_to(struct shadow *shadow, size_t depth)
{
    shadow->depth = depth;
    while (shadow->made_count && shadow->made[shadow->made_count - 1].depth > depth)
        shadow->made_count--;
}

/* A stub that has no frame, and gives away its own return address, makes a tail call. */
static bool hands_on_its_return(const struct shadow *shadow, struct moment now)
{
    const struct call *open = shadow->depth ? &shadow->open[shadow->depth - 1] : NULL;
    return open && open->sp == now.sp && open->return_address == now.spare_link;
}

/* The depth that a non-local jump comes to: longjmp goes back to an earlier return address, and an
 * exception to a landing pad, which only SP gives away. The present depth if it is no such jump. */
static size_t depth_after_jump(const struct shadow *shadow, uint64_t from, struct moment now)
{
    for (size_t i = 0; i < shadow->made_count && shadow->made[i].depth < shadow->depth; i++)
        if (now.pc == shadow->made[i].return_address && now.sp == shadow->made[i].sp)
            return shadow->made[i].depth;
    /* longjmp may branch a little way once it has loaded SP. */
    enum { NEARBY = 256 };
    size_t depth = shadow->depth;
    if (now.sp > shadow->open[depth - 1].sp && now.pc - from + NEARBY > 2 * NEARBY)
        while (depth && shadow->open[depth - 1].sp <= now.sp)
            depth--;
    return depth;
}

bool shadow_advance(struct shadow *shadow, struct moment now, unsigned pushed, size_t *samples)
{
    struct moment last = shadow->last;
    uint64_t next = last.pc + last.size;
    shadow->last = now;
    if (now.pc == next || now.pc == last.pc)
        return false;
    if (now.sp == last.sp - pushed && (now.link == next || now.spare_link == next) &&
        !hands_on_its_return(shadow, now)) {
        shadow_call(shadow, (struct call){next, last.sp, .first_sample = *samples,
                                          .moves_sp = now.link != next});
        return false;
    }
    if (shadow->depth == 0)
        return false;

    struct call innermost = shadow->open[shadow->depth - 1];
    if (now.pc == innermost.return_address && (now.sp >= innermost.sp || innermost.moves_sp)) {
        return_to(shadow, innermost.depth);
        return false;
    }
    size_t depth = depth_after_jump(shadow, last.pc, now);
    if (depth == shadow->depth)
        return false;
    return_to(shadow, depth);
    /* GCC's unwinder rewrites its own saved registers in its last call but one. */
    *samples = innermost.last_calls[1];
    return true;
}
