#include "analysis/annotate/instructions.h"

#include "arch/function_code.h"

#include <inttypes.h>
#include <stdio.h>

enum { LARGEST_FUNCTION = 1 << 22, LONGEST_UNSIZED = 1 << 14 };

struct reader {
    const struct us_dialect *dialect;
    struct us_disassembler disassembler;
    struct us_code code;
    struct us_known_registers registers;
};

/* A branch with a delay slot is decoded as if it came after that. */
static bool decode(struct reader *reader, struct us_insn *insn)
{
    struct us_code *code = &reader->code;
    if (!us_decode(code, insn))
        return false;
    if (!reader->dialect->delay_slots || !insn->next_state)
        return true;
    struct us_code slot = *code;
    slot.offset += insn->length;
    slot.address += insn->length;
    slot.state = insn->next_state;
    bool decoded = us_decode(&slot, insn);
    insn->next_state = 0;
    return decoded;
}

static bool has_delay_slot(const struct reader *reader)
{
    struct us_insn insn;
    return reader->dialect->delay_slots && us_decode(&reader->code, &insn) &&
           (insn.next_state || insn.length > reader->code.arch->decoder->alignment);
}

/* LLVM gives the target as a distance, always in the last operand. */
static void spell_target(char text[US_INSTRUCTION_TEXT], uint64_t target)
{
    char *operand = strrchr(text, ' ');
    if (operand)
        snprintf(operand + 1, US_INSTRUCTION_TEXT - (size_t)(operand + 1 - text), "%" PRIx64,
                 target);
}

static void find_target(struct reader *reader, const struct us_insn *insn, char *text,
                        struct us_instruction *instruction)
{
    us_follow_registers(&reader->registers, insn);
    if (insn->flow == US_FLOW_NEXT)
        return;
    if (insn->flow == US_FLOW_JUMP || insn->flow == US_FLOW_CALL) {
        instruction->transfer = insn->flow == US_FLOW_JUMP ? US_JUMP : US_CALL;
        if (insn->target_reg <= US_REG_TEMP) {
            instruction->target = reader->registers.constants[insn->target_reg];
            instruction->slot = reader->registers.slots[insn->target_reg];
        } else {
            instruction->target = insn->target;
        }
        instruction->target &= reader->code.arch->code_mask;
        if (insn->target_reg == US_REG_NONE)
            spell_target(text, instruction->target);
    }
    reader->registers = (struct us_known_registers){0};
}

static size_t spell_data(const struct us_code *code, size_t size, char text[US_INSTRUCTION_TEXT])
{
    size_t length = (size_t)snprintf(text, US_INSTRUCTION_TEXT, ".byte  "), count = 0;
    for (; count < size && code->offset + count < code->bytes.size; count++)
        length += (size_t)snprintf(text + length, US_INSTRUCTION_TEXT - length, "%s 0x%02x",
                                   count ? "," : "", code->bytes.data[code->offset + count]);
    return count;
}

static void read_instruction(struct reader *reader, struct us_instruction *instruction,
                             char text[US_INSTRUCTION_TEXT])
{
    struct us_code *code = &reader->code;
    const struct us_decoder *decoder = code->arch->decoder;
    struct us_bytes bytes = {code->bytes.data + code->offset, code->bytes.size - code->offset};
    struct us_insn insn;
    bool is_data = decoder->is_data && decoder->is_data(code);
    bool decoded = !is_data && decode(reader, &insn);
    size_t size = is_data ? 0 : us_disassemble(&reader->disassembler, bytes, code->address, text);
    *instruction = (struct us_instruction){.address = code->address, .row = US_NONE};
    /* LLVM takes some of x86's prefixes for instructions of their own. */
    for (size_t more = size; more && decoded && !reader->dialect->delay_slots && size < insn.length;
         size += more) {
        char rest[US_INSTRUCTION_TEXT];
        more = us_disassemble(&reader->disassembler,
                              (struct us_bytes){bytes.data + size, bytes.size - size},
                              code->address + size, rest);
        size_t length = strlen(text);
        snprintf(text + length, US_INSTRUCTION_TEXT - length, " %.128s", rest);
    }
    if (size && decoded)
        find_target(reader, &insn, text, instruction);
    else
        reader->registers = (struct us_known_registers){0};
    if (!size)
        size = spell_data(code,
                          decoded && !reader->dialect->delay_slots     ? insn.length
                          : decoder->is_data && code->address % 4 == 0 ? 4
                                                                       : decoder->alignment,
                          text);
    instruction->size = (uint8_t)size;
    code->offset += size;
    code->address += size;
    code->state = decoded ? insn.next_state : 0;
}

bool us_read_instructions(us_instructions *instructions, const struct us_arch *arch,
                          uint8_t extensions, struct us_bytes code, struct us_function function,
                          uint64_t least_size, struct us_arena *arena, struct us_error *error)
{
    struct reader reader = {
        .code = {.arch = arch, .bytes = code, .address = function.start, .extensions = extensions}};
    reader.code.compact =
        arch->decoder->looks_compact && (function.isa ? function.isa == US_ISA_COMPACT
                                                      : arch->decoder->looks_compact(&reader.code));
    reader.dialect = us_dialect_of(&reader.code);
    if (!reader.dialect)
        return us_fail(error, US_ERROR_FORMAT, "there is no disassembler for %s%s",
                       reader.code.compact ? "the compact instructions of " : "", arch->name);
    uint64_t size = function.size ? function.size : us_code_reach(reader.code, LONGEST_UNSIZED);
    size = size > least_size ? size : least_size;
    if (size > LARGEST_FUNCTION)
        return us_fail(error, US_ERROR_LIMIT, "the function is larger than the limit of 4 MiB");
    bool read =
        us_disassembler_open(&reader.disassembler, reader.dialect, reader.code.compact, error);
    for (bool after_call = false;
         read && reader.code.offset < size && reader.code.offset < code.size;) {
        struct us_instruction instruction;
        char text[US_INSTRUCTION_TEXT];
        bool has_slot = has_delay_slot(&reader);
        read_instruction(&reader, &instruction, text);
        instruction.is_call_slot = after_call;
        after_call = has_slot && instruction.transfer == US_CALL;
        read = ((instruction.text = us_arena_string(arena, text, strlen(text))) &&
                us_vec_push(instructions, instruction)) ||
               us_fail_memory(error);
    }
    us_disassembler_close(&reader.disassembler);
    return read;
}
