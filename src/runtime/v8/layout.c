#include "runtime/v8/layout.h"

#include "arch/insn.h"
#include "arch/runtimes.h"
#include "base/error.h"

/* A field's name ends in its type, which changes more often than the field. */
static const char *const names[US_V8_CONSTANTS] = {
    [US_V8_FRAME_CONTEXT] = "v8dbg_off_fp_context",
    [US_V8_FRAME_FUNCTION] = "v8dbg_off_fp_function",
    [US_V8_FRAME_BYTECODE] = "v8dbg_off_fp_bytecode_array",
    [US_V8_FRAME_POSITION] = "v8dbg_off_fp_bytecode_offset",
    [US_V8_BYTECODE_REGISTER] = "v8dbg_InterpreterBytecodeArrayRegister",
    [US_V8_POSITION_REGISTER] = "v8dbg_InterpreterBytecodeOffsetRegister",
    [US_V8_MAP_TYPE] = "v8dbg_class_Map__instance_type__*",
    [US_V8_FUNCTION_SHARED] = "v8dbg_class_JSFunction__shared__*",
    [US_V8_SHARED_NAME] = "v8dbg_class_SharedFunctionInfo__name_or_scope_info__*",
    [US_V8_SCOPE_FIRST_VARIABLE] = "v8dbg_scopeinfo_idx_first_vars",
    [US_V8_SCOPE_LOCAL_COUNT] = "v8dbg_scopeinfo_idx_ncontextlocals",
    [US_V8_SCRIPT_NAME] = "v8dbg_class_Script__name__*",
    [US_V8_SCRIPT_SOURCE] = "v8dbg_class_Script__source__*",
    [US_V8_BYTECODE_DATA] = "v8dbg_class_BytecodeArray__data__*",
    [US_V8_CODE_HEADER_SIZE] = "v8dbg_class_InstructionStream__instruction_start__*",
    [US_V8_KIND_BASELINE] = "v8dbg_CodeKindBaseline",
    [US_V8_KIND_MASK] = "v8dbg_CodeKindFieldMask",
    [US_V8_DEOPT_ID] = "v8dbg_DeoptimizationDataOptimizationIdIndex",
    [US_V8_DEOPT_LITERALS] = "v8dbg_DeoptimizationDataLiteralArrayIndex",
    [US_V8_DEOPT_INLININGS] = "v8dbg_DeoptimizationDataInliningPositionsIndex",
    [US_V8_TYPE_FIRST_NOT_STRING] = "v8dbg_FirstNonstringType",
    [US_V8_TYPE_SHARED] = "v8dbg_type_SharedFunctionInfo__*",
    [US_V8_TYPE_SCOPE] = "v8dbg_type_ScopeInfo__*",
    [US_V8_TYPE_SCRIPT] = "v8dbg_type_Script__*",
    [US_V8_TYPE_BYTECODE] = "v8dbg_type_BytecodeArray__*",
    [US_V8_TYPE_CODE] = "v8dbg_type_Code__*",
    [US_V8_TYPE_INSTRUCTIONS] = "v8dbg_type_InstructionStream__*",
};

#define WITH_TRUSTED_DATA                                                                          \
    .shared_script = 40, .bytecode_positions = 24, .code_data = 8, .code_positions = 16,           \
    .code_flags = 52, .code_size = 56, .deopt_shared = 7, .wraps_shared = true,                    \
    .operand_counts = "643321343331003311101111111111111111101111121", .begin_opcode = 14,         \
    .lists_bytecode = true, .safepoints_count = 4, .scope_opens_with_position = true

/* Those of node 20, 22, 24, 25 and 26. */
static const struct us_v8_version versions[] = {
    {11, 3, .position_flags = 1, .shared_script = 32, .bytecode_positions = 32, .code_data = 16,
     .code_positions = 24, .code_flags = 48, .code_size = 56, .deopt_shared = 6,
     .operand_counts = "103311313111112111111115333401111121", .frame_opcode = 23,
     .begin_opcode = 2},
    {12, 4, .position_flags = 1, .shared_script = 32, .bytecode_positions = 24, .code_data = 8,
     .code_positions = 16, .code_flags = 48, .code_size = 52, .deopt_shared = 6,
     .operand_counts = "5333213432103311111111111111111101111121", .begin_opcode = 12},
    {13, 6, .position_flags = 1, WITH_TRUSTED_DATA},
    {14, 1, .position_flags = 2, WITH_TRUSTED_DATA},
    {14, 6, .position_flags = 2, .splits_initializers = true, WITH_TRUSTED_DATA},
};

static bool read_constant(const struct us_exports *exports, const char *name, int32_t *value)
{
    const struct us_export *symbol = us_exports_find(exports, name);
    struct us_cursor cursor =
        us_cursor_over(symbol ? symbol->bytes : (struct us_bytes){0}, US_HOST_BIG_ENDIAN);
    *value = (int32_t)us_read_u32(&cursor);
    return symbol != NULL;
}

static bool next_instruction(struct us_code *code, struct us_insn *insn)
{
    if (!us_decode(code, insn))
        return false;
    code->offset += insn->length;
    code->address += insn->length;
    return true;
}

/* The load of the variable that a function does nothing but return; of size zero if none is seen.
 */
static struct us_effect returned_variable(struct us_code code)
{
    for (struct us_insn insn; next_instruction(&code, &insn) && insn.flow == US_FLOW_NEXT;)
        for (size_t i = 0; i < insn.effect_count; i++)
            if (insn.effects[i].op == US_OP_LOAD && insn.effects[i].base == US_REG_NONE)
                return insn.effects[i];
    return (struct us_effect){0};
}

static struct us_code code_of(const struct us_exports *exports, const struct us_arch *arch,
                              const char *name)
{
    const struct us_export *symbol = us_exports_find(exports, name);
    return symbol ? (struct us_code){arch, symbol->bytes, .address = symbol->address}
                  : (struct us_code){.arch = arch};
}

/* Debian's builds hide the functions that return the builtins' address and size. A public one calls
 * them, and also two more for the builtins' data, whose results it drops. */
static void find_hidden_builtins(struct us_v8_layout *v8, const struct us_exports *exports,
                                 const struct us_arch *arch)
{
    struct us_code code = code_of(exports, arch, "_ZN2v87Isolate20GetEmbeddedCodeRangeEPPKvPm");
    struct us_effect result = {0};
    for (struct us_insn insn; next_instruction(&code, &insn) && insn.flow != US_FLOW_RETURN;) {
        uint64_t *pointer =
            result.size == sizeof(uint64_t) ? &v8->builtins_pointer : &v8->builtins_size_pointer;
        if (insn.flow == US_FLOW_CALL)
            result = returned_variable((struct us_code){
                arch, us_exports_bytes_at(exports, insn.target), .address = insn.target});
        else if (result.size && !*pointer)
            *pointer = (uint64_t)result.value;
    }
}

static void find_builtins(struct us_v8_layout *v8, const struct us_exports *exports,
                          const struct us_arch *arch)
{
    static const char *const accessors[] = {
        "_ZN2v88internal7Isolate23CurrentEmbeddedBlobCodeEv",
        "_ZN2v88internal7Isolate27CurrentEmbeddedBlobCodeSizeEv"};
    v8->builtins_pointer = (uint64_t)returned_variable(code_of(exports, arch, accessors[0])).value;
    v8->builtins_size_pointer =
        (uint64_t)returned_variable(code_of(exports, arch, accessors[1])).value;
    if (!v8->builtins_pointer && !v8->builtins_size_pointer)
        find_hidden_builtins(v8, exports, arch);
}

/* The table has a row for each scale of operands. In all versions the rows open with the sizes of
 * the same prefixes and breakpoints, which is how it is found where it has no symbol. */
static struct us_bytes find_hidden_sizes(const struct us_exports *exports)
{
    static const uint8_t openings[US_V8_OPERAND_SCALES][11] = {
        {1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6},
        {1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9},
        {1, 1, 1, 1, 1, 5, 9, 13, 17, 11, 15},
    };
    struct us_bytes table =
        us_exports_search(exports, (struct us_bytes){openings[0], sizeof *openings});
    for (size_t row = sizeof *openings;
         row <= US_V8_MOST_BYTECODES && row * US_V8_OPERAND_SCALES <= table.size; row++)
        if (!memcmp(table.data + row, openings[1], sizeof *openings) &&
            !memcmp(table.data + 2 * row, openings[2], sizeof *openings))
            return (struct us_bytes){table.data, row * US_V8_OPERAND_SCALES};
    return (struct us_bytes){0};
}

static void read_bytecode_sizes(struct us_v8_layout *v8, const struct us_exports *exports)
{
    const struct us_export *symbol =
        us_exports_find(exports, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE");
    struct us_bytes sizes = symbol ? symbol->bytes : find_hidden_sizes(exports);
    size_t count = sizes.size / US_V8_OPERAND_SCALES;
    for (size_t scale = 0; count && count <= US_V8_MOST_BYTECODES && scale < US_V8_OPERAND_SCALES;
         scale++)
        memcpy(v8->bytecode_sizes[scale], sizes.data + scale * count, count);
}

bool us_v8_recognize(struct us_v8_layout *v8, const struct us_exports *exports,
                     const struct us_arch *arch)
{
    int32_t major, minor, pointer_size;
    if (!us_exports_find(exports, "v8dbg_HeapObjectTag"))
        return false;
    read_constant(exports, "_ZN2v88internal7Version6major_E", &major);
    read_constant(exports, "_ZN2v88internal7Version6minor_E", &minor);
    read_constant(exports, "v8dbg_TaggedSize", &pointer_size);
    if (!us_v8_frames(arch) || pointer_size != sizeof(uint64_t))
        return true;
    for (size_t i = 0; i < US_V8_CONSTANTS; i++)
        if (!read_constant(exports, names[i], &v8->constants[i]))
            return true;
    read_bytecode_sizes(v8, exports);
    find_builtins(v8, exports, arch);
    for (size_t i = 0; i < US_COUNT_OF(versions); i++)
        if (versions[i].major == major && versions[i].minor == minor && v8->builtins_pointer &&
            v8->builtins_size_pointer)
            v8->version = &versions[i];
    return true;
}
