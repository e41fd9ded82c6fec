#include "pipeline/overlap.h"

static size_t occurrences(const struct us_stack *stack, uint64_t ip, size_t *last)
{
    size_t count = 0;
    for (size_t i = 0; i < stack->count; i++)
        if (stack->frames[i].ip == ip) {
            *last = i;
            count++;
        }
    return count;
}

size_t us_find_overlap(const struct us_stack *unwound, const struct us_stack *chain)
{
    size_t count = unwound->count;
    if (count < 3)
        return 0;
    size_t same = 0;
    while (same < count && same < chain->count &&
           unwound->frames[same].ip == chain->frames[same].ip)
        same++;
    if (same == count && !chain->caller_missing)
        return count;
    size_t at = 0;
    uint64_t outermost = unwound->frames[count - 1].ip;
    bool unique =
        occurrences(unwound, outermost, &at) == 1 && occurrences(chain, outermost, &at) == 1;
    return unique && at > 0 && chain->frames[at - 1].ip == unwound->frames[count - 2].ip ? at + 1
                                                                                         : 0;
}
