#include "support/unit.h"

#include "base/map.h"

uint64_t test_random(uint64_t *seed)
{
    return us_hash_pair(++*seed, 0x5eed);
}
