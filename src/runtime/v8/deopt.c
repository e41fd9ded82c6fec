#include "runtime/v8/deopt.h"

#include "runtime/v8/heap.h"

/* Indexes in the deoptimization data, and in each of its entries. */
enum {
    TRANSLATIONS = 0,
    BYTECODES = 2,
    ENTRIES_AFTER_INLININGS = 4,
    ENTRY_SIZE = 3,
    ENTRY_TRANSLATION = 1
};

enum { MOST_OPERANDS = 6, MOST_SAFEPOINTS = 1 << 16, MOST_OPERATIONS = 1 << 16 };

/* A function's translations can take 100 KB, of which a call needs two stretches. */
struct stream {
    struct us_reading *reading;
    uint64_t at, end;
};

struct operation {
    enum { OTHER, BEGIN, FRAME, REPEAT } kind;
    uint64_t operands[MOST_OPERANDS];
};

static uint64_t read_bytes(struct us_remote *remote, uint64_t address, unsigned size)
{
    return us_remote_number(remote, address, sizeof(uint64_t)) & ((UINT64_C(1) << 8 * size) - 1);
}

/* The safepoints follow the instructions. Each has the call's return address, its entry plus one,
 * the address plus one that it returns to once the code is discarded, and what the collector needs.
 * Below zero for none. */
static int64_t find_entry(struct us_reading *reading, const struct us_placement *code,
                          bool is_maglev, uint64_t offset)
{
    enum { MAGLEV_HEADER_SIZE = 16 };
    struct us_remote *remote = reading->remote;
    uint64_t table = code->start + code->size;
    uint64_t counts = table + us_v8_version(reading)->safepoints_count;
    uint32_t count = (uint32_t)us_remote_int(remote, counts);
    uint32_t sizes = (uint32_t)us_remote_int(remote, counts + sizeof count);
    unsigned registers_size = sizes >> 1 & 7, pc_size = sizes >> 4 & 7, index_size = sizes >> 7 & 7;
    uint64_t at = is_maglev ? table + MAGLEV_HEADER_SIZE : counts + sizeof count + sizeof sizes;
    for (uint32_t i = 0; (sizes & 1) && i < count && i < MOST_SAFEPOINTS && !remote->failed;
         i++, at += 2 * pc_size + index_size + is_maglev + registers_size)
        if (read_bytes(remote, at, pc_size) == offset ||
            read_bytes(remote, at + pc_size + index_size, pc_size) == offset + 1)
            return (int64_t)read_bytes(remote, at + pc_size, index_size) - 1;
    return -1;
}

/* Past the end, it counts as a failed read. */
static uint8_t next_byte(struct stream *stream)
{
    struct us_remote *remote = stream->reading->remote;
    remote->failed |= stream->at >= stream->end;
    return remote->failed ? 0 : (uint8_t)us_remote_number(remote, stream->at++, 1);
}

static uint64_t next_operand(struct stream *stream)
{
    enum { MORE = 0x80, MOST_BITS = 35 };
    uint64_t operand = 0;
    uint8_t byte = MORE;
    for (unsigned shift = 0; (byte & MORE) && shift < MOST_BITS; shift += 7) {
        byte = next_byte(stream);
        operand |= (uint64_t)(byte & (MORE - 1)) << shift;
    }
    return operand;
}

/* The last opcode repeats, and any higher byte is that with its count. */
static struct operation next_operation(struct stream *stream)
{
    const struct us_v8_version *version = us_v8_version(stream->reading);
    size_t opcode = next_byte(stream), opcodes = strlen(version->operand_counts);
    if (opcode >= opcodes)
        return (struct operation){REPEAT, {opcode - opcodes}};
    struct operation operation = {.kind = opcode == opcodes - 1                ? REPEAT
                                          : opcode - version->begin_opcode < 2 ? BEGIN
                                          : opcode - version->frame_opcode < 2 ? FRAME
                                                                               : OTHER};
    for (int i = 0; i < version->operand_counts[opcode] - '0'; i++)
        operation.operands[i] = next_operand(stream);
    return operation;
}

static int64_t with_sign(uint64_t operand)
{
    return operand & 1 ? -(int64_t)(operand >> 1) : (int64_t)(operand >> 1);
}

/* Its operands are the place in the bytecode, the function and in some versions the bytecode. */
static struct us_v8_inlined read_frame(struct us_reading *reading, uint64_t data,
                                       const uint64_t *operands)
{
    uint64_t literals = us_v8_element(reading, data, us_v8_constant(reading, US_V8_DEOPT_LITERALS));
    uint64_t shared = us_v8_strong(us_v8_element(reading, literals, with_sign(operands[1])));
    uint64_t bytecode = us_v8_version(reading)->lists_bytecode
                            ? us_v8_element(reading, us_v8_element(reading, data, BYTECODES),
                                            with_sign(operands[2]))
                            : us_v8_bytecode_of(reading, shared);
    if (!us_v8_has_type(reading, bytecode, US_V8_TYPE_BYTECODE))
        return (struct us_v8_inlined){0};
    size_t size;
    uint8_t *table = us_v8_bytes(
        reading, us_v8_field(reading, bytecode, us_v8_version(reading)->bytecode_positions), &size);
    struct us_v8_position position =
        us_v8_find_position(reading, (struct us_bytes){table, size}, with_sign(operands[0]));
    free(table);
    return (struct us_v8_inlined){us_v8_function(reading, shared), position.offset};
}

/* A translation lists frames, outermost first, and their values. It may repeat the operations that
 * an earlier one has at the same places. Returns how many frames it has; zero on failure. */
static size_t read_translation(struct stream own, struct operation frames[US_V8_MOST_INLINED])
{
    struct stream earlier = own;
    struct operation operation = next_operation(&own);
    if (operation.kind != BEGIN)
        return 0;
    earlier.at -= operation.operands[0];
    next_operation(&earlier);
    size_t count = 0;
    for (uint64_t repeats = 0, steps = 0; repeats || own.at < own.end; steps++) {
        struct operation beside =
            earlier.at < earlier.end ? next_operation(&earlier) : (struct operation){REPEAT, {0}};
        if (!repeats) {
            operation = next_operation(&own);
            repeats = operation.kind == REPEAT ? operation.operands[0] : 0;
        }
        if (repeats) {
            operation = beside;
            repeats--;
        }
        if (own.reading->remote->failed || operation.kind == REPEAT || steps == MOST_OPERATIONS ||
            (operation.kind == FRAME && count == US_V8_MOST_INLINED))
            return 0;
        if (operation.kind == BEGIN)
            break;
        if (operation.kind == FRAME)
            frames[count++] = operation;
    }
    return count;
}

bool us_v8_frames_at_call(struct us_reading *reading, uint64_t data,
                          const struct us_placement *code, bool is_maglev, uint64_t address,
                          struct us_v8_inlined inlined[US_V8_MOST_INLINED], size_t *count)
{
    int64_t entry = find_entry(reading, code, is_maglev, address - code->start);
    *count = 0;
    if (entry < 0)
        return reading->remote->failed;
    int64_t first_entry =
        us_v8_constant(reading, US_V8_DEOPT_INLININGS) + (int64_t)ENTRIES_AFTER_INLININGS;
    uint32_t start = (uint32_t)us_v8_integer(
        us_v8_element(reading, data, first_entry + entry * ENTRY_SIZE + ENTRY_TRANSLATION));
    uint64_t array = us_v8_element(reading, data, TRANSLATIONS),
             bytes = array - 1 + US_V8_ARRAY_DATA;
    uint32_t size = (uint32_t)us_v8_integer(us_v8_field(reading, array, US_V8_ARRAY_LENGTH));
    struct operation frames[US_V8_MOST_INLINED];
    *count = read_translation((struct stream){reading, bytes + start, bytes + size}, frames);
    for (size_t i = 0; i < *count; i++) {
        inlined[i] = read_frame(reading, data, frames[*count - 1 - i].operands);
        if (!inlined[i].function)
            *count = 0;
    }
    return true;
}
