/* The instructions of a stretch of code. Their text is LLVM's; where they lead is the unwinder's.
 */
#ifndef US_ANALYSIS_ANNOTATE_INSTRUCTIONS_H
#define US_ANALYSIS_ANNOTATE_INSTRUCTIONS_H

#include "analysis/annotate/disassembler.h"
#include "base/arena.h"
#include "profile/location.h"
#include "profile/trie.h"

enum us_transfer { US_NO_TRANSFER, US_JUMP, US_CALL };

struct us_instruction {
    uint64_t address;
    const char *text; /* a branch has the address of its target in it */
    uint8_t size;
    enum us_transfer transfer;
    uint64_t target;   /* zero when unknown */
    uint64_t slot;     /* the word that holds the target, or zero */
    bool is_call_slot; /* the delay slot of a call, where its return address points behind */

    /* The annotation's. */
    const char *target_name; /* null unless the target is known and outside the stretch */
    struct us_costs costs;   /* the total includes what it calls, and the kernel's work */
    struct us_line *lines;   /* as in a location */
    uint32_t line_count;
    uint32_t row; /* US_NONE when it is left out */
};

typedef US_VEC(struct us_instruction) us_instructions;

/* Appends those of `size` bytes, or where that is zero, of as many as the code leads to, but at
 * least `least_size`. The texts go in `arena`. */
bool us_read_instructions(us_instructions *instructions, const struct us_arch *arch,
                          uint8_t extensions, struct us_bytes code, struct us_function function,
                          uint64_t least_size, struct us_arena *arena, struct us_error *error);

#endif
