/* Shorthand for writing a descriptor. */
#ifndef US_ARCH_DESCRIBE_H
#define US_ARCH_DESCRIBE_H

#include "arch/clone.h"
#include "arch/insn.h"
#include "arch/signal.h"
#include "base/error.h"

#include <elf.h>

#define US_BIT(n) (UINT64_C(1) << (n))
#define US_BIT_RANGE(first, last) (US_BIT((last) + 1) - US_BIT(first))

/* An instruction word as bytes in memory. */
#define US_LE16(word) (0xff & (word)), (0xff & (word) >> 8)
#define US_LE32(word) US_LE16(word), US_LE16((word) >> 16)
#define US_BE16(word) (0xff & (word) >> 8), (0xff & (word))
#define US_BE32(word) US_BE16((word) >> 16), US_BE16(word)

/* "x0", "x1" ... "x9" for the stem "x"; "x10" ... "x19" for "x1". */
#define US_TEN_NAMES(stem)                                                                         \
    stem "0", stem "1", stem "2", stem "3", stem "4", stem "5", stem "6", stem "7", stem "8",      \
        stem "9"

/* For a table of slots in which perf's numbers are DWARF's. */
#define US_0_TO_12 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
#define US_0_TO_31                                                                                 \
    US_0_TO_12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31

#endif
