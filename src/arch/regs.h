/* A task's registers as the unwinder sees them. */
#ifndef US_ARCH_REGS_H
#define US_ARCH_REGS_H

#include "base/cursor.h"

/* General registers keep their DWARF numbers, 0 to 31. A descriptor maps the few others that
 * unwinding needs (powerpc's lr and ctr, arm64's vg) to the slots from 32. */
enum { US_REG_COUNT = 34, US_REG_NONE = 0xff };

struct us_regs {
    uint64_t pc;    /* keeps the Thumb bit where the source had one; a sampled PC has none */
    uint64_t known; /* bit n: value[n] is meaningful */
    uint64_t value[US_REG_COUNT];
};

static inline bool us_regs_has(const struct us_regs *regs, unsigned reg)
{
    return reg < US_REG_COUNT && (regs->known >> reg & 1);
}

static inline void us_regs_set(struct us_regs *regs, unsigned reg, uint64_t value)
{
    regs->value[reg] = value;
    regs->known |= UINT64_C(1) << reg;
}

/* A stack dump: the task's memory from `address` up, in the task's byte order. */
struct us_memory {
    uint64_t address;
    struct us_bytes bytes;
};

/* Reads a word of 4 or 8 bytes; false when it lies outside the dump. */
static inline bool us_memory_read(const struct us_memory *memory, uint64_t address, unsigned size,
                                  bool big_endian, uint64_t *value)
{
    uint64_t offset = address - memory->address;
    if (offset >= memory->bytes.size || memory->bytes.size - offset < size)
        return false;
    const uint8_t *at = memory->bytes.data + offset;
    *value = size == 8 ? us_load64(at, big_endian) : us_load32(at, big_endian);
    return true;
}

#endif
