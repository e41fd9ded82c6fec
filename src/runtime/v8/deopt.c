#include "runtime/v8/deopt.h"

#include "runtime/v8/heap.h"

/* Indexes in the deoptimization data, and in each of its entries. */
enum { TRANSLATIONS = 0, BYTECODES = 2, FIRST_ENTRY = 12, ENTRY_SIZE = 3, ENTRY_TRANSLATION = 1 };

enum {
    FRAME_WITH_RESULT,
    FRAME,
    BEGIN = 14,
    BEGIN_WITH_FEEDBACK,
    REPEAT = 44,
    OPCODES, /* any higher byte is a REPEAT with its count */
};

enum { MOST_OPERANDS = 6, MOST_SAFEPOINTS = 1 << 16, MOST_OPERATIONS = 1 << 16 };

struct operation {
    uint8_t opcode;
    uint64_t operands[MOST_OPERANDS];
};

static uint64_t read_bytes(struct us_remote *remote, uint64_t address, unsigned size)
{
    return us_remote_number(remote, address, sizeof(uint64_t)) & ((UINT64_C(1) << 8 * size) - 1);
}

/* Each safepoint has the call's return address, its entry plus one, the address plus one that it
 * returns to once the code is discarded, and what the collector needs. Below zero for none. */
static int64_t find_entry(struct us_remote *remote, uint64_t table, uint64_t offset)
{
    enum { LENGTH = 4, SIZES = 8, HEADER_SIZE = 16 };
    uint32_t count = (uint32_t)us_remote_int(remote, table + LENGTH);
    uint32_t sizes = (uint32_t)us_remote_int(remote, table + SIZES);
    unsigned registers_size = sizes >> 1 & 7, pc_size = sizes >> 4 & 7, index_size = sizes >> 7 & 7;
    uint64_t at = table + HEADER_SIZE;
    for (uint32_t i = 0; (sizes & 1) && i < count && i < MOST_SAFEPOINTS && !remote->failed;
         i++, at += 2 * pc_size + index_size + 1 + registers_size)
        if (read_bytes(remote, at, pc_size) == offset ||
            read_bytes(remote, at + pc_size + index_size, pc_size) == offset + 1)
            return (int64_t)read_bytes(remote, at + pc_size, index_size) - 1;
    return -1;
}

static struct operation read_operation(struct us_cursor *cursor)
{
    static const char operand_counts[OPCODES + 1] = "643321343331003311101111111111111111101111121";
    struct operation operation = {.opcode = us_read_u8(cursor)};
    if (operation.opcode >= OPCODES)
        return (struct operation){REPEAT, {(uint64_t)operation.opcode - OPCODES}};
    for (int i = 0; i < operand_counts[operation.opcode] - '0'; i++)
        operation.operands[i] = us_read_uleb(cursor);
    return operation;
}

static bool begins(const struct operation *operation)
{
    return operation->opcode == BEGIN || operation->opcode == BEGIN_WITH_FEEDBACK;
}

static int64_t with_sign(uint64_t operand)
{
    return operand & 1 ? -(int64_t)(operand >> 1) : (int64_t)(operand >> 1);
}

/* Its operands are the place in the bytecode, the function and the bytecode. */
static struct us_v8_inlined read_frame(struct us_reading *reading, uint64_t data,
                                       const uint64_t *operands)
{
    uint64_t literals = us_v8_element(reading, data, us_v8_constant(reading, US_V8_DEOPT_LITERALS));
    uint64_t shared = us_v8_strong(us_v8_element(reading, literals, with_sign(operands[1])));
    uint64_t bytecode =
        us_v8_element(reading, us_v8_element(reading, data, BYTECODES), with_sign(operands[2]));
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
 * an earlier one has at the same places. */
static size_t read_translation(struct us_reading *reading, uint64_t data, struct us_bytes all,
                               uint64_t start, struct us_v8_inlined inlined[US_V8_MOST_INLINED])
{
    struct us_cursor own = us_cursor_over(all, false), earlier = own;
    us_cursor_seek(&own, start);
    struct operation operation = read_operation(&own);
    if (!begins(&operation))
        return 0;
    us_cursor_seek(&earlier, start - operation.operands[0]);
    read_operation(&earlier);
    size_t count = 0;
    for (uint64_t repeats = 0, steps = 0; repeats || us_cursor_left(&own); steps++) {
        struct operation beside = read_operation(&earlier);
        if (!repeats) {
            operation = read_operation(&own);
            repeats = operation.opcode == REPEAT ? operation.operands[0] : 0;
        }
        if (own.failed || (repeats && earlier.failed) || steps == MOST_OPERATIONS)
            return 0;
        if (repeats) {
            operation = beside;
            repeats--;
        }
        if (begins(&operation))
            break;
        if (operation.opcode != FRAME && operation.opcode != FRAME_WITH_RESULT)
            continue;
        if (count == US_V8_MOST_INLINED)
            return 0;
        memmove(inlined + 1, inlined, count++ * sizeof *inlined);
        inlined[0] = read_frame(reading, data, operation.operands);
        if (!inlined[0].function)
            return 0;
    }
    return count;
}

size_t us_v8_frames_at_call(struct us_reading *reading, uint64_t data, uint64_t metadata,
                            uint64_t offset, struct us_v8_inlined inlined[US_V8_MOST_INLINED])
{
    int64_t entry = find_entry(reading->remote, metadata, offset);
    if (entry < 0)
        return 0;
    int32_t start = us_v8_integer(
        us_v8_element(reading, data, FIRST_ENTRY + entry * ENTRY_SIZE + ENTRY_TRANSLATION));
    size_t size;
    uint8_t *bytes = us_v8_bytes(reading, us_v8_element(reading, data, TRANSLATIONS), &size);
    size_t count =
        read_translation(reading, data, (struct us_bytes){bytes, size}, (uint64_t)start, inlined);
    free(bytes);
    return count;
}
