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

struct us_arch;

/* The registers that unwinding needs, and the slot in us_regs of each, by bit of the mask. */
struct us_slots {
    uint64_t bits;
    uint8_t slot[64];
};

/* How a kernel numbers the registers in its samples. */
struct us_layout {
    const char *const *names; /* by bit of the mask; null where perf has none */
    uint8_t name_count;
    bool upper_case; /* as `perf script` prints them */
    uint8_t pc_bit;
    const struct us_slots *wide, *narrow; /* for 64-bit and for 32-bit tasks */
    /* Undoes what the kernel is known to get wrong, after the slots are filled. May be null. */
    void (*mend)(const struct us_arch *task, const struct us_perf_regs *recorded, uint64_t user_ip,
                 struct us_regs *regs);
};

/* What a recorder asks of a kernel. The masks also serve the kernel's 32-bit tasks. */
struct us_sampling {
    uint64_t user_mask;     /* for stack dumps, and for a bare --user-regs or --intr-regs */
    uint64_t optional_mask; /* helps the unwinder, but many events refuse it: try, then drop */
    uint64_t extended_mask; /* only some hardware events give these, as interrupt registers */
    /* What a frame-pointer sample needs to get back a caller that the kernel's chain skips. The
     * mask is zero where the kernel walks no user stack. */
    uint64_t leaf_mask;
    uint16_t leaf_stack_bytes;
    /* Stock perf deletes the second or third entry of a chain that is already right, unless the
     * USER marker is written twice. */
    bool doubles_user_marker;
};

/* How the kernel walks a task's frame pointers, and so what its chain holds after the PC. */
struct us_chain_format {
    /* It follows `fp` from record to record. Where that is US_REG_NONE it follows the back chain
     * from SP, and reads the slot that each frame keeps for its callee's return address. */
    uint8_t fp;
    int8_t next_offset, return_offset; /* of a record's two words, from `fp` */
    enum {
        US_LR_ABSENT,
        US_LR_ADDED,   /* the live link register comes second */
        US_LR_REPLACES /* it comes second, in place of the first saved return address */
    } lr;
    bool may_lack_pc;  /* old kernels left the PC out */
    bool rarely_kept;  /* few compilers emit these records: expect garbage */
    bool ends_in_zero; /* the outermost frame's slot is read too */
};

enum us_exidx_result { US_EXIDX_RULE, US_EXIDX_REFUSED, US_EXIDX_MALFORMED };

struct us_arch {
    const char *name; /* as in the `arch` field of jsonl */
    uint16_t elf_machine;
    uint8_t word_size;
    bool big_endian;
    uint8_t sp, fp, lr;    /* lr is US_REG_NONE where calls push the return address */
    uint64_t callee_saved; /* bit n: register n survives a call; SP is not among them */
    uint64_t code_mask;    /* clears the compact bit, and the upper half in a 32-bit task */
    bool caller_save_area; /* functions save registers in the caller's frame, above the CFA */
    uint8_t cfa_bias;      /* tables put the CFA this far above the caller's SP */
    bool signs_returns;    /* pointer authentication; CFA opcodes 0x2c and 0x2d toggle its state */
    bool returns_through_lr; /* so a call leaves LR pointing into the function that made it */
    uint8_t loader_frame;    /* bytes of stack that the dynamic loader's entry never gives back */
    uint8_t sframe_abi;      /* zero where SFrame has none */

    /* The slot of a DWARF register in us_regs, or US_REG_NONE for one that is not tracked. The
     * PC has no slot; `dwarf_pc` is its number, or US_REG_NONE. */
    uint8_t (*dwarf_register)(uint64_t number);
    uint8_t dwarf_pc;

    /* Recognises a signal trampoline by its instructions. `offset` is where in `code` the exact
     * PC or the unadjusted return address lies. Fills a zeroed rule. */
    bool (*signal_rule)(const struct us_arch *arch, struct us_bytes code, size_t offset,
                        struct us_rule *rule);

    /* For a trampoline whose code is missing: fills a zeroed rule with the `index`th kind of signal
     * frame, as it is at the trampoline's first instruction. False past the last. */
    bool (*signal_frame_rule)(const struct us_arch *arch, unsigned index, struct us_rule *rule);

    /* For a PC in a page of trampolines whose code is unknown: recognises the signal frame at `sp`
     * by its contents, so the answer must not be cached. Fills a zeroed rule. May be null. */
    bool (*signal_page_rule)(const struct us_arch *arch, const struct us_memory *stack, uint64_t sp,
                             struct us_rule *rule);

    /* Whether a clone system call lies shortly before `offset`: the mark of a thread's entry. */
    bool (*follows_clone)(const struct us_arch *arch, struct us_bytes code, size_t offset);

    /* The rule that holds if the function keeps a conventional frame pointer or back chain; null
     * where there is no one convention. Nothing vouches for it. Where the convention does not say
     * where the frame ends, the caller's SP is unknown and the CFA is only a lower bound. */
    const struct us_rule *frame_pointer_rule;

    /* Runs the unwinding instructions of .ARM.exidx; null on other CPUs. `entry` stands at the
     * second word of an index entry if `is_inline`, else at an entry of .ARM.extab. */
    enum us_exidx_result (*exidx_rule)(const struct us_arch *arch, struct us_cursor entry,
                                       bool is_inline, struct us_rule *rule);

    const struct us_decoder *decoder; /* see arch/insn.h */

    /* In binaries; see also arch/symbols.h. */
    bool has_thumb;               /* bit 0 of a function's address selects the instruction set */
    uint8_t compact_symbol_mark;  /* or these bits of its symbol's st_other do */
    bool has_descriptors;         /* a function symbol within .opd is the address of its address */
    bool stubs_in_text;           /* calls to other binaries go through stubs outside .plt */
    uint8_t got_register;         /* what stubs address the GOT from, or US_REG_NONE */
    uint16_t got_register_bias;   /* how far into the GOT it points */
    bool symbol_leads_relocation; /* r_info is the symbol's 32 bits, then bytes of types */

    /* As a kernel. */
    const struct us_layout *layout;
    struct us_sampling sampling;
    struct us_chain_format chain; /* for tasks of this architecture */
    const struct us_arch *compat; /* its 32-bit tasks; null where they have no descriptor */
};

extern const struct us_arch us_x86_64, us_i386, us_aarch64, us_arm, us_ppc64le, us_ppc64, us_ppc,
    us_riscv64, us_s390x, us_loongarch64, us_mips64el, us_mips64, us_mipsel, us_mips;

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

/* The architecture of a task under `kernel`, going by the ABI word alone. A 32-bit recorder may
 * give a 32-bit name to a 64-bit kernel, so a 64-bit task is found under either name. */
const struct us_arch *us_arch_of_task(const struct us_arch *kernel, enum us_abi abi);

/* perf's name for a bit of the register mask, before `upper_case`; null when it has none. */
const char *us_arch_register_name(const struct us_arch *kernel, unsigned bit);

/* One register of a sample, by its bit; false when the sample lacks it. */
bool us_perf_regs_get(const struct us_perf_regs *recorded, unsigned bit, uint64_t *value);

/* Converts a sample's user registers. `user_ip` is the sample's IP if it was taken in user mode,
 * else zero. Returns false when there is no PC; the other registers are filled even so. */
bool us_arch_import_regs(const struct us_arch *kernel, const struct us_arch *task,
                         const struct us_perf_regs *recorded, uint64_t user_ip,
                         struct us_regs *regs);

/* The same for registers that no kernel has touched, in an array that has a place for every bit. */
bool us_arch_import_own_regs(const struct us_arch *arch, uint64_t mask, const uint64_t values[64],
                             struct us_regs *regs);

/* Whether bit 0 of a code address selects a compact instruction set: Thumb, MIPS16. */
static inline bool us_has_compact_bit(const struct us_arch *arch)
{
    return !(arch->code_mask & 1);
}

/* Whether the frame pointer is a back chain: a word at SP, which every function must keep. */
static inline bool us_has_back_chain(const struct us_arch *arch)
{
    return arch->frame_pointer_rule && arch->frame_pointer_rule->cfa.reg == arch->sp;
}

#endif
