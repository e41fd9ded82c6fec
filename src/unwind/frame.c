#include "unwind/frame.h"

#include "unwind/unwinder.h"

/* A signature fills the bits from 54 down to the size of the address space, which no recording
 * states. Linux offers no fewer than 36 bits, and the stack lies at the top of them. */
enum { FEWEST_ADDRESS_BITS = 36, MOST_USUAL_ADDRESS_BITS = 48 };

uint64_t us_strip_signature(const struct us_snapshot *snapshot, uint64_t address)
{
    uint64_t highest = snapshot->space->highest_address;
    if (!highest)
        return address & ((UINT64_C(1) << MOST_USUAL_ADDRESS_BITS) - 1);
    return address &
           UINT64_MAX >> __builtin_clzll(highest | UINT64_C(1) << (FEWEST_ADDRESS_BITS - 1));
}

static bool is_in_binary(const struct us_frame *frame)
{
    return frame->region && frame->region->kind == US_REGION_MODULE;
}

bool us_frame_rule(struct us_unwinder *unwinder, const struct us_frame *frame, enum us_isa isa,
                   struct us_rule *rule)
{
    if (!is_in_binary(frame))
        return false;
    const struct us_cached *entry = us_ask(&unwinder->cache, frame, isa, US_ASK_RULE);
    if (entry->flags & US_CACHED_DISPUTED)
        entry = us_ask(&unwinder->cache, frame, isa, US_ASK_CODE);
    if (entry->answer != US_FOUND)
        return false;
    us_cache_rule(&unwinder->cache, entry, rule);
    return true;
}

enum us_root us_frame_root(struct us_unwinder *unwinder, const struct us_frame *frame,
                           enum us_isa isa)
{
    return is_in_binary(frame) ? us_ask(&unwinder->cache, frame, isa, US_ASK_ROOT)->answer
                               : US_ROOT_NO;
}

bool us_frame_follows_call(struct us_unwinder *unwinder, const struct us_frame *frame,
                           enum us_isa isa)
{
    return is_in_binary(frame) && us_ask(&unwinder->cache, frame, isa, US_ASK_RULE)->flags &
                                      (US_CACHED_FOLLOWS_CALL | US_CACHED_FOLLOWS_THUNK);
}
