/* What the rest of the code may know about a CPU: data and a few hooks. Every descriptor is in
 * every build. The register layout belongs to the recording kernel, the unwinder to the task. */
#ifndef US_ARCH_ARCH_H
#define US_ARCH_ARCH_H

#include "arch/regs.h"
#include "arch/rule.h"

/* The ABI word before a sample's registers. It describes the task, not the kernel. */
enum us_abi { US_ABI_NONE, US_ABI_32, US_ABI_64 };

/* Registers as a sample holds them: one u64 for each bit of `mask`, ascending. */
struct us_perf_regs {
    enum us_abi abi;
    uint64_t mask;
    struct us_words values;
};

struct us_arch {
    const char *name; /* as in the `arch` field of jsonl */
    uint8_t word_size;
    bool big_endian;
    uint8_t sp, fp, lr;    /* lr is US_REG_NONE where calls push the return address */
    uint64_t callee_saved; /* bit n: register n survives a call */
    uint64_t code_mask;    /* clears the Thumb bit, and the upper half in a 32-bit task */

    /* The slot of a DWARF register in us_regs, or US_REG_NONE for one that is not tracked. */
    uint8_t (*dwarf_register)(uint64_t number);

    /* Recognises a signal trampoline by its instructions. `offset` is where in `code` the exact
     * PC or the unadjusted return address lies. Fills a zeroed rule. */
    bool (*signal_rule)(const struct us_arch *arch, struct us_bytes code, size_t offset,
                        struct us_rule *rule);

    /* The rule that holds if the function keeps a conventional frame pointer or back chain; null
     * where there is no one convention. Nothing vouches for it. */
    const struct us_rule *frame_pointer_rule;

    const struct us_decoder *decoder; /* see arch/insn.h */
};

/* Takes our names and uname's (i686, armv7l, arm64...). `big_endian` is the recording's byte order.
 * Null when unknown. */
const struct us_arch *us_arch_by_name(const char *name, bool big_endian);
const struct us_arch *us_arch_by_elf(unsigned machine, bool is_64_bit, bool big_endian);
/* A guess for a recording that names no architecture; null unless the mask is distinctive. */
const struct us_arch *us_arch_by_register_mask(uint64_t mask, bool big_endian);
/* Null on a CPU that has no descriptor. */
const struct us_arch *us_arch_host(void);
/* All descriptors by index; null past the last. */
const struct us_arch *us_arch_at(size_t index);

/* The architecture of a task under `kernel`, going by the ABI word alone. */
const struct us_arch *us_arch_of_task(const struct us_arch *kernel, enum us_abi abi);

/* perf's name for a bit of the register mask, in lower case; null when it has none. */
const char *us_arch_register_name(const struct us_arch *kernel, unsigned bit);

/* Converts a sample's user registers. `user_ip` is the sample's IP if it was taken in user mode,
 * else zero. Returns false when there is no PC; the other registers are filled even so. */
bool us_arch_import_regs(const struct us_arch *kernel, const struct us_arch *task,
                         const struct us_perf_regs *recorded, uint64_t user_ip,
                         struct us_regs *regs);

#endif
