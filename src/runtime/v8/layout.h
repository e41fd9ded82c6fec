/* Where V8 keeps things. It exports some of that as v8dbg_ constants; the rest we know of each
 * version that was tried. */
#ifndef US_RUNTIME_V8_LAYOUT_H
#define US_RUNTIME_V8_LAYOUT_H

#include "arch/arch.h"
#include "runtime/exports.h"
#include "runtime/remote.h"

enum us_v8_constant {
    US_V8_FRAME_CONTEXT,
    US_V8_FRAME_FUNCTION,
    US_V8_FRAME_BYTECODE,
    US_V8_FRAME_POSITION,
    US_V8_BYTECODE_REGISTER,
    US_V8_POSITION_REGISTER,
    US_V8_MAP_TYPE,
    US_V8_FUNCTION_SHARED,
    US_V8_SHARED_NAME,
    US_V8_SCOPE_FIRST_VARIABLE,
    US_V8_SCOPE_LOCAL_COUNT,
    US_V8_SCRIPT_NAME,
    US_V8_SCRIPT_SOURCE,
    US_V8_BYTECODE_DATA,
    US_V8_CODE_HEADER_SIZE,
    US_V8_KIND_BASELINE,
    US_V8_KIND_MASK,
    US_V8_DEOPT_ID,
    US_V8_DEOPT_LITERALS,
    US_V8_DEOPT_INLININGS,
    US_V8_TYPE_FIRST_NOT_STRING,
    US_V8_TYPE_SHARED,
    US_V8_TYPE_SCOPE,
    US_V8_TYPE_SCRIPT,
    US_V8_TYPE_BYTECODE,
    US_V8_TYPE_CODE,
    US_V8_TYPE_INSTRUCTIONS,
    US_V8_CONSTANTS
};

struct us_v8_version {
    int32_t major, minor;
    uint8_t shared_script;
    uint8_t bytecode_positions;
    uint8_t code_data, code_positions, code_flags, code_size;
    uint8_t position_flags; /* bits */
    /* Of the translations that runtime/v8/deopt.h reads. Of each kind of opcode there are two. */
    const char *operand_counts; /* a digit for each opcode */
    uint8_t frame_opcode, begin_opcode;
    bool lists_bytecode;      /* a frame's third operand is its bytecode */
    uint8_t safepoints_count; /* where their table has it */
    uint8_t deopt_shared;     /* an index */
    bool wraps_shared;        /* that entry only points to it */
    bool scope_opens_with_position;
    bool splits_initializers; /* of a class's members, into two kinds of function each */
};

enum { US_V8_MOST_BYTECODES = 256, US_V8_OPERAND_SCALES = 3 };

struct us_v8_layout {
    int32_t constants[US_V8_CONSTANTS];
    const struct us_v8_version *version;
    uint8_t bytecode_sizes[US_V8_OPERAND_SCALES][US_V8_MOST_BYTECODES]; /* zeros when unknown */
    uint64_t builtins_pointer, builtins_size_pointer;

    /* Once it has started. */
    uint64_t builtins, builtins_size;
    uint64_t replaced_at; /* when one function was last found in the place of another */
};

/* False unless the exports are V8's. `version` stays null if it is not supported. */
bool us_v8_recognize(struct us_v8_layout *v8, const struct us_exports *exports,
                     const struct us_arch *arch);

#endif
