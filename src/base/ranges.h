/* Address ranges, sorted once and then searched: symbols, units, functions, rows of line tables. */
#ifndef US_BASE_RANGES_H
#define US_BASE_RANGES_H

#include "base/vec.h"

#include <stdint.h>

struct us_range {
    uint64_t start;
    uint32_t size;
    uint32_t item; /* the owner's */
};

typedef US_VEC(struct us_range) us_ranges;

static inline struct us_range us_range_of(uint64_t start, uint64_t size, uint32_t item)
{
    return (struct us_range){start, size < UINT32_MAX ? (uint32_t)size : UINT32_MAX, item};
}

/* By start, keeping the order of equals. False when memory runs out; the vector is then empty. */
bool us_ranges_sort(us_ranges *ranges);
/* How many ranges start at or before `address`. */
size_t us_ranges_upto(const us_ranges *ranges, uint64_t address);
/* The last range that holds `address`, among the nearest few: real ones seldom nest. Or null. */
const struct us_range *us_ranges_find(const us_ranges *ranges, uint64_t address);
/* The same, given the `end` that us_ranges_upto() returned. */
const struct us_range *us_ranges_look_back(const us_ranges *ranges, size_t end, uint64_t address);

#endif
