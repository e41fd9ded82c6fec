#include "base/ranges.h"

#include <string.h>

enum { DIGIT_BITS = 11, DIGITS = 1 << DIGIT_BITS, FEW = 48, LOOK_BACK = 32 };

static void insertion_sort(struct us_range *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct us_range moved = items[i];
        size_t at = i;
        for (; at && items[at - 1].start > moved.start; at--)
            items[at] = items[at - 1];
        items[at] = moved;
    }
}

static void sort_by_digit(const struct us_range *from, struct us_range *to, size_t count,
                          unsigned shift)
{
    size_t places[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        places[from[i].start >> shift & (DIGITS - 1)]++;
    for (size_t digit = 0, total = 0; digit < DIGITS; digit++) {
        size_t here = places[digit];
        places[digit] = total;
        total += here;
    }
    for (size_t i = 0; i < count; i++)
        to[places[from[i].start >> shift & (DIGITS - 1)]++] = from[i];
}

/* A radix sort over only the bits that differ: two or three passes for one binary. Returns
 * whichever of the two arrays has the result. */
static struct us_range *sort_by_digits(struct us_range *items, struct us_range *spare, size_t count)
{
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++)
        varying |= items[i].start ^ items[0].start;
    while (varying) {
        unsigned shift = (unsigned)__builtin_ctzll(varying);
        sort_by_digit(items, spare, count, shift);
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
        struct us_range *filled = spare;
        spare = items;
        items = filled;
    }
    return items;
}

bool us_ranges_sort(us_ranges *ranges)
{
    struct us_range *items = ranges->items;
    size_t count = ranges->count, head = 1;
    while (head < count && items[head - 1].start <= items[head].start)
        head++;
    if (head >= count)
        return true;
    if (count <= FEW) {
        insertion_sort(items, count);
        return true;
    }
    /* What is in order already is only merged with the rest, as a kernel's symbols with its
     * modules'. */
    size_t rest = count - head;
    struct us_range *tail = malloc(rest * sizeof *tail);
    if (!tail) {
        us_vec_free(ranges);
        return false;
    }
    if (sort_by_digits(items + head, tail, rest) != tail)
        memcpy(tail, items + head, rest * sizeof *tail);
    while (rest)
        items[--count] =
            head && items[head - 1].start > tail[rest - 1].start ? items[--head] : tail[--rest];
    free(tail);
    return true;
}

size_t us_ranges_upto(const us_ranges *ranges, uint64_t address)
{
    if (!ranges->count)
        return 0;
    /* With no branch to mispredict. */
    const struct us_range *at = ranges->items;
    for (size_t count = ranges->count; count > 1; count -= count / 2) {
        __builtin_prefetch(at + count / 4);
        __builtin_prefetch(at + count / 2 + count / 4);
        at = at[count / 2].start <= address ? at + count / 2 : at;
    }
    return (size_t)(at - ranges->items) + (at->start <= address);
}

const struct us_range *us_ranges_find(const us_ranges *ranges, uint64_t address)
{
    return us_ranges_look_back(ranges, us_ranges_upto(ranges, address), address);
}

const struct us_range *us_ranges_look_back(const us_ranges *ranges, size_t end, uint64_t address)
{
    for (size_t i = end; i && end - i < LOOK_BACK; i--)
        if (address - ranges->items[i - 1].start < ranges->items[i - 1].size)
            return &ranges->items[i - 1];
    return NULL;
}
