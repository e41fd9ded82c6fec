/* Short looks at the instructions of a binary, with no search. */
#ifndef US_UNWIND_CODE_PEEK_H
#define US_UNWIND_CODE_PEEK_H

#include "arch/insn.h"
#include "unwind/module.h"

struct us_position {
    uint64_t address;
    bool compact;
};

/* False unless an instruction could start at the position. `segment` holds it, or is null. */
static inline bool us_code_in(const struct us_module *module, const struct us_segment *segment,
                              struct us_position at, struct us_code *code)
{
    const struct us_arch *arch = module->arch;
    if (!segment || !segment->executable ||
        at.address & (us_insn_alignment(arch->decoder, at.compact) - 1))
        return false;
    *code = (struct us_code){.arch = arch,
                             .bytes = segment->bytes,
                             .offset = (size_t)(at.address - segment->address),
                             .address = at.address,
                             .compact = at.compact,
                             .extensions = module->extensions};
    return true;
}

bool us_code_at(const struct us_module *module, struct us_position at, struct us_code *code);
bool us_code_decode_at(const struct us_module *module, struct us_position at, struct us_insn *insn);

/* Moves `at` from the end of a direct call to its target. */
bool us_code_enter_call(const struct us_module *module, struct us_position *at, unsigned *link);

/* The target of a call or jump at `at` through a register that the instruction before has set to a
 * constant, as is done where the linker leaves room for a far one. */
bool us_code_far_target(const struct us_module *module, struct us_position at, uint64_t *target);

/* Whether the "call" that ends at `at` is one that the decoder takes for loading that address. */
bool us_code_follows_thunk(const struct us_module *module, struct us_position at);

/* The bytes of arguments that the function at `entry` drops as it returns; zero if unknown. */
unsigned us_code_popped_by(const struct us_module *module, struct us_position entry);

/* The first of the few instructions that run straight into `at`, where all have one length. */
struct us_position us_code_run_start(const struct us_module *module, struct us_position at);

#endif
