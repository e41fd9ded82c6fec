#include "unwind/expression.h"

enum {
    OP_ADDR = 0x03,
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08, /* to CONST8S: unsigned, then signed, for 1, 2, 4 and 8 bytes */
    OP_CONST8S = 0x0f,
    OP_CONSTU = 0x10,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_OVER = 0x14,
    OP_PICK = 0x15,
    OP_SWAP = 0x16,
    OP_ROT = 0x17,
    OP_ABS = 0x19,
    OP_AND = 0x1a,
    OP_DIV = 0x1b,
    OP_MINUS = 0x1c,
    OP_MOD = 0x1d,
    OP_MUL = 0x1e,
    OP_NEG = 0x1f,
    OP_NOT = 0x20,
    OP_OR = 0x21,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_SHR = 0x25,
    OP_SHRA = 0x26,
    OP_XOR = 0x27,
    OP_BRA = 0x28,
    OP_EQ = 0x29,
    OP_GE = 0x2a,
    OP_GT = 0x2b,
    OP_LE = 0x2c,
    OP_LT = 0x2d,
    OP_NE = 0x2e,
    OP_SKIP = 0x2f,
    OP_LIT0 = 0x30,
    OP_REG0 = 0x50,
    OP_BREG0 = 0x70,
    OP_REGX = 0x90,
    OP_BREGX = 0x92,
    OP_DEREF_SIZE = 0x94,
    OP_NOP = 0x96,
    OP_CALL_FRAME_CFA = 0x9c,
};

enum { MAX_DEPTH = 64, MAX_STEPS = 256 };

/* After a fault every operation is harmless, and the first fault is kept. */
struct machine {
    struct us_evaluation *frame;
    enum us_fault fault;
    struct us_cursor program;
    size_t depth;
    uint64_t *stack;
};

static uint64_t fail(struct machine *machine, enum us_fault fault)
{
    if (!machine->fault)
        machine->fault = fault;
    return 0;
}

static uint64_t slot_value(struct machine *machine, unsigned slot)
{
    const struct us_regs *regs = machine->frame->regs;
    return us_regs_has(regs, slot) ? regs->value[slot] : fail(machine, US_FAULT_REGISTER);
}

static uint64_t column_value(struct machine *machine, uint64_t column)
{
    const struct us_evaluation *frame = machine->frame;
    if (column == frame->arch->dwarf_pc)
        return frame->regs->pc;
    return slot_value(machine, frame->arch->dwarf_register(column));
}

static uint64_t cfa_value(struct machine *machine)
{
    return machine->frame->has_cfa ? machine->frame->cfa : fail(machine, US_FAULT_RULE);
}

static uint64_t load(struct machine *machine, uint64_t address, unsigned size)
{
    struct us_evaluation *frame = machine->frame;
    if (machine->fault)
        return 0;
    address &= us_word_mask(frame->arch);
    struct us_cursor dump = us_cursor_over(frame->memory->bytes, frame->arch->big_endian);
    us_cursor_seek(&dump, address - frame->memory->address);
    uint64_t value = us_read_sized(&dump, size);
    if (!dump.failed)
        return value;
    frame->fault_address = address;
    return fail(machine, US_FAULT_MEMORY);
}

static uint64_t load_word(struct machine *machine, uint64_t address)
{
    return load(machine, address, machine->frame->arch->word_size);
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth == MAX_DEPTH)
        fail(machine, US_FAULT_RULE);
    else
        machine->stack[machine->depth++] = value & us_word_mask(machine->frame->arch);
}

static uint64_t pop(struct machine *machine)
{
    return machine->depth ? machine->stack[--machine->depth] : fail(machine, US_FAULT_RULE);
}

static void pick(struct machine *machine, size_t index)
{
    push(machine, index < machine->depth ? machine->stack[machine->depth - 1 - index]
                                         : fail(machine, US_FAULT_RULE));
}

/* Moves the top of the stack under the `count` values beneath it. */
static void sink(struct machine *machine, size_t count)
{
    if (count >= machine->depth) {
        fail(machine, US_FAULT_RULE);
        return;
    }
    uint64_t *bottom = &machine->stack[machine->depth - 1 - count];
    uint64_t top = bottom[count];
    memmove(bottom + 1, bottom, count * sizeof *bottom);
    *bottom = top;
}

static int64_t as_signed(const struct machine *machine, uint64_t value)
{
    return us_sign_extend(value, machine->frame->arch->word_size * 8U);
}

static uint64_t binary(struct machine *machine, unsigned opcode)
{
    uint64_t right = pop(machine);
    uint64_t left = pop(machine);
    int64_t signed_right = as_signed(machine, right);
    int64_t signed_left = as_signed(machine, left);
    switch (opcode) {
    case OP_AND:
        return left & right;
    case OP_OR:
        return left | right;
    case OP_XOR:
        return left ^ right;
    case OP_PLUS:
        return left + right;
    case OP_MINUS:
        return left - right;
    case OP_MUL:
        return left * right;
    case OP_DIV:
        if (signed_right == -1)
            return -left;
        return signed_right ? (uint64_t)(signed_left / signed_right) : fail(machine, US_FAULT_RULE);
    case OP_MOD:
        return right ? left % right : fail(machine, US_FAULT_RULE);
    case OP_SHL:
        return right < 64 ? left << right : 0;
    case OP_SHR:
        return right < 64 ? left >> right : 0;
    case OP_SHRA:
        return (uint64_t)(signed_left >> (right < 64 ? right : 63));
    case OP_EQ:
        return left == right;
    case OP_NE:
        return left != right;
    case OP_GE:
        return signed_left >= signed_right;
    case OP_GT:
        return signed_left > signed_right;
    case OP_LE:
        return signed_left <= signed_right;
    case OP_LT:
        return signed_left < signed_right;
    default:
        return fail(machine, US_FAULT_RULE);
    }
}

static uint64_t register_plus_operand(struct machine *machine, uint64_t column)
{
    return column_value(machine, column) + (uint64_t)us_read_sleb(&machine->program);
}

static uint64_t load_sized(struct machine *machine, unsigned size)
{
    if (size != 1 && size != 2 && size != 4 && size != 8)
        return fail(machine, US_FAULT_RULE);
    return load(machine, pop(machine), size);
}

/* The value that an operation pushes. */
static uint64_t compute(struct machine *machine, unsigned opcode)
{
    struct us_cursor *program = &machine->program;
    if (opcode >= OP_LIT0 && opcode < OP_REG0)
        return opcode - OP_LIT0;
    if (opcode >= OP_REG0 && opcode < OP_BREG0)
        return column_value(machine, opcode - OP_REG0);
    if (opcode >= OP_BREG0 && opcode < OP_REGX)
        return register_plus_operand(machine, opcode - OP_BREG0);
    if (opcode >= OP_CONST1U && opcode <= OP_CONST8S) {
        unsigned size = 1U << (opcode - OP_CONST1U) / 2;
        uint64_t value = us_read_sized(program, size);
        return opcode & 1 ? (uint64_t)us_sign_extend(value, size * 8) : value;
    }
    switch (opcode) {
    case OP_ADDR:
        return us_read_sized(program, machine->frame->arch->word_size) + machine->frame->bias;
    case OP_CONSTU:
        return us_read_uleb(program);
    case OP_CONSTS:
        return (uint64_t)us_read_sleb(program);
    case OP_REGX:
        return column_value(machine, us_read_uleb(program));
    case OP_BREGX:
        return register_plus_operand(machine, us_read_uleb(program));
    case OP_CALL_FRAME_CFA:
        return cfa_value(machine);
    case OP_DEREF:
        return load_word(machine, pop(machine));
    case OP_DEREF_SIZE:
        return load_sized(machine, us_read_u8(program));
    case OP_ABS: {
        uint64_t value = pop(machine);
        return as_signed(machine, value) < 0 ? -value : value;
    }
    case OP_NEG:
        return -pop(machine);
    case OP_NOT:
        return ~pop(machine);
    case OP_PLUS_UCONST:
        return pop(machine) + us_read_uleb(program);
    default:
        return binary(machine, opcode);
    }
}

static void execute(struct machine *machine)
{
    struct us_cursor *program = &machine->program;
    unsigned opcode = us_read_u8(program);
    switch (opcode) {
    case OP_NOP:
        break;
    case OP_DROP:
        pop(machine);
        break;
    case OP_DUP:
        pick(machine, 0);
        break;
    case OP_OVER:
        pick(machine, 1);
        break;
    case OP_PICK:
        pick(machine, us_read_u8(program));
        break;
    case OP_SWAP:
        sink(machine, 1);
        break;
    case OP_ROT:
        sink(machine, 2);
        break;
    case OP_SKIP:
    case OP_BRA: {
        uint64_t distance = (uint64_t)us_sign_extend(us_read_u16(program), 16);
        if (opcode == OP_SKIP || pop(machine))
            us_cursor_seek(program, program->offset + distance);
        break;
    }
    default:
        push(machine, compute(machine, opcode));
    }
}

static uint64_t run(struct machine *machine, const struct us_place *place)
{
    struct us_bytes bytes = {place->expression, (size_t)place->offset};
    machine->program = us_cursor_over(bytes, machine->frame->arch->big_endian);
    if (machine->frame->has_cfa)
        push(machine, machine->frame->cfa);
    for (unsigned steps = 0; us_cursor_left(&machine->program) && !machine->fault; steps++) {
        if (steps == MAX_STEPS)
            return fail(machine, US_FAULT_RULE);
        execute(machine);
    }
    return machine->program.failed ? fail(machine, US_FAULT_RULE) : pop(machine);
}

static uint64_t place_value(struct machine *machine, const struct us_place *place)
{
    uint64_t offset = (uint64_t)place->offset;
    switch (place->kind) {
    case US_PLACE_AT_CFA:
        return load_word(machine, cfa_value(machine) + offset);
    case US_PLACE_CFA:
        return cfa_value(machine) + offset;
    case US_PLACE_REG:
        return slot_value(machine, place->reg) + offset;
    case US_PLACE_AT_REG:
        return load_word(machine, slot_value(machine, place->reg) + offset) +
               (uint64_t)place->addend;
    case US_PLACE_AT_POINTER:
        return load_word(machine, load_word(machine, slot_value(machine, place->reg) + offset) +
                                      (uint64_t)place->addend);
    case US_PLACE_EXPRESSION:
        return run(machine, place);
    case US_PLACE_AT_EXPRESSION:
        return load_word(machine, run(machine, place));
    case US_PLACE_UNKNOWN:
        return fail(machine, US_FAULT_REGISTER);
    default:
        return fail(machine, US_FAULT_RULE);
    }
}

enum us_fault us_evaluate(struct us_evaluation *frame, const struct us_place *place,
                          uint64_t *value)
{
    uint64_t stack[MAX_DEPTH];
    struct machine machine = {.frame = frame, .stack = stack};
    *value = place_value(&machine, place) & us_word_mask(frame->arch);
    return machine.fault;
}
