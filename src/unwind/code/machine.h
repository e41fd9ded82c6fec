/* Runs instructions on symbols: every value is told in terms of the registers and the memory at the
 * point where the run began. */
#ifndef US_UNWIND_CODE_MACHINE_H
#define US_UNWIND_CODE_MACHINE_H

#include "arch/insn.h"
#include "unwind/module.h"

enum us_value_kind {
    US_VALUE_UNKNOWN,
    US_VALUE_STALE,        /* what a call that has returned left in the link register */
    US_VALUE_FETCHED,      /* a word read from somewhere, as opposed to one that was worked out */
    US_VALUE_GLOBAL,       /* read from a fixed address, such as a slot of the GOT */
    US_VALUE_CONSTANT,     /* offset */
    US_VALUE_REG,          /* reg + offset */
    US_VALUE_LOADED,       /* *(reg + slot) + offset */
    US_VALUE_LOADED_TWICE, /* *(*(reg + slot) + offset) */
    US_VALUE_IN_TABLE,     /* the address of some entry of the table at offset */
    US_VALUE_ENTRY,        /* (some entry of the table at slot << shift) + offset */
};

/* A `reg` from here up names a stack pointer that was realigned or moved by an unknown amount. */
enum { US_FIRST_MOVED_STACK = 64 };

struct us_value {
    uint8_t kind; /* enum us_value_kind */
    uint8_t reg;
    int8_t entry_size; /* negative if entries are signed */
    uint8_t shift;
    int32_t slot;
    int64_t offset;
};

/* A word that the run has stored on the stack. */
struct us_slot {
    uint8_t base;
    int32_t offset;
    struct us_value value;
};

enum { US_MAX_SLOTS = 40 };

struct us_machine {
    struct us_value regs[US_REG_TEMP + 1];
    uint8_t moved_stacks;
    uint8_t table_loads; /* the owner may reset this count */
    bool signs_return;
    bool saved_stale; /* stored a stale link register, as only another function's prologue would */
    bool saved_elsewhere; /* stored the first link register or frame pointer, who knows where */
    uint8_t slot_count;
    int32_t forgotten_low, forgotten_high; /* stores in this range found no free slot */
    struct us_slot slots[US_MAX_SLOTS];
};

static inline struct us_value us_value_constant(uint64_t constant)
{
    return (struct us_value){.kind = US_VALUE_CONSTANT, .offset = (int64_t)constant};
}

/* Whether `value` is what `reg` began with, plus any offset. */
static inline bool us_value_is_from(struct us_value value, unsigned reg)
{
    return value.kind == US_VALUE_REG && value.reg == reg;
}

static inline bool us_value_is_initial(struct us_value value, unsigned reg)
{
    return us_value_is_from(value, reg) && value.offset == 0;
}

static inline uint64_t us_value_address(const struct us_arch *arch, int64_t offset)
{
    return arch->word_size == 4 ? (uint32_t)offset : (uint64_t)offset;
}

struct us_value us_value_add(const struct us_arch *arch, struct us_value value, int64_t addend);

void us_machine_start(struct us_machine *machine);
/* Applies the effects and the clobbers, whatever the condition. */
void us_machine_run(struct us_machine *machine, const struct us_module *module,
                    const struct us_insn *insn);
/* For an instruction that may or may not have run. */
void us_machine_forget(struct us_machine *machine, const struct us_arch *arch, uint64_t registers);
/* What a call and its return leave behind. */
void us_machine_return_from_call(struct us_machine *machine, const struct us_arch *arch);
/* The first half of a call: writes `link`, or pushes. */
void us_machine_link(struct us_machine *machine, const struct us_arch *arch, unsigned link,
                     uint64_t return_address);
struct us_value us_machine_load_word(const struct us_machine *machine,
                                     const struct us_module *module, struct us_value address);

/* Whether the stack holds a copy of what `reg` began with. */
bool us_machine_has_stored(const struct us_machine *machine, unsigned reg);

/* Bit n: the instruction writes register n. */
uint64_t us_insn_writes(const struct us_insn *insn);

/* Reads an integer of the binary; a negative size sign-extends it. */
bool us_module_read(const struct us_module *module, uint64_t address, int size, int64_t *value);

#endif
