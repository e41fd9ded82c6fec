/* Recognises the code that starts a thread, in libraries that have no symbols. */
#ifndef US_ARCH_CLONE_H
#define US_ARCH_CLONE_H

#include "arch/arch.h"

struct us_pattern {
    uint8_t size; /* zero ends a list */
    uint8_t bytes[7];
};

struct us_clone_code {
    uint8_t alignment;
    struct us_pattern loads[8]; /* of the number of clone or clone3 */
    struct us_pattern calls[3]; /* the system call instructions */
};

/* Whether a load, and soon after it a call, lie shortly before `offset`. */
bool us_follows_clone(const struct us_clone_code *clone, struct us_bytes code, size_t offset);

#endif
