/* What x86-64 and i386 instructions do to the stack, the general registers and the PC. Each
 * describe_ function returns false to leave the instruction to us_x86_clobber. */
#include "arch/x86/decode_form.h"

enum { OPCODE_RETURN = 0xc3, OPCODE_CALL = 0xe8, OPCODE_GROUP5 = 0xff };
enum { GROUP_CALL = 2, GROUP_JUMP = 4, GROUP_PUSH = 6 };
enum { ALU_ADD = 0, ALU_OR = 1, ALU_AND = 4, ALU_SUB = 5, ALU_XOR = 6, ALU_CMP = 7 };

/* The position `distance` bytes away, if that is inside the segment. */
static bool move_by(const struct us_code *code, int64_t distance, struct us_code *moved)
{
    uint64_t offset = code->offset + (uint64_t)distance;
    *moved = *code;
    moved->offset = (size_t)offset;
    moved->address += (uint64_t)distance;
    return offset < code->bytes.size;
}

static uint64_t wrap(const struct x86_form *form, uint64_t value)
{
    return form->word == 8 ? value : (uint32_t)value;
}

static uint64_t next_address(const struct us_code *code, const struct x86_form *form)
{
    return wrap(form, code->address + form->length);
}

static uint64_t branch_target(const struct us_code *code, const struct x86_form *form)
{
    return wrap(form, next_address(code, form) + (uint64_t)form->immediate);
}

/* Returns the slot to which the displacement must be added. */
static unsigned emit_address(const struct x86_form *form, struct us_insn *insn)
{
    if (form->index == US_REG_NONE)
        return x86_slot(form, form->base);
    us_emit(insn, US_OP_ADD_REG, US_REG_TEMP, x86_slot(form, form->base),
            x86_slot(form, form->index), form->scale);
    return US_REG_TEMP;
}

static void emit_load(const struct x86_form *form, struct us_insn *insn, enum us_op op,
                      unsigned slot, unsigned size)
{
    us_emit(insn, op, slot, emit_address(form, insn), size, form->displacement);
}

/* Returns the slot that holds the r/m operand, a whole word; US_REG_NONE if none does. */
static unsigned emit_operand(const struct x86_form *form, struct us_insn *insn)
{
    if (!form->memory)
        return x86_slot(form, form->rm);
    if (!x86_is_flat(form))
        return US_REG_NONE;
    emit_load(form, insn, US_OP_LOAD, US_REG_TEMP, form->word);
    return US_REG_TEMP;
}

static void emit_move_sp(const struct x86_form *form, struct us_insn *insn, int64_t distance)
{
    us_emit_add(insn, x86_slot(form, X86_SP), x86_slot(form, X86_SP), distance);
}

static unsigned stack_item_size(const struct x86_form *form)
{
    return form->size == 2 ? 2 : form->word;
}

static bool emit_push(const struct x86_form *form, struct us_insn *insn, unsigned slot)
{
    unsigned size = stack_item_size(form);
    us_emit_store(insn, slot, x86_slot(form, X86_SP), -(int64_t)size, size);
    emit_move_sp(form, insn, -(int64_t)size);
    return true;
}

static bool emit_pop(const struct x86_form *form, struct us_insn *insn, unsigned slot)
{
    unsigned size = stack_item_size(form), sp = x86_slot(form, X86_SP);
    if (size == form->word)
        us_emit_load(insn, slot, sp, 0, size);
    else
        us_emit_clobber(insn, slot);
    if (slot != sp)
        emit_move_sp(form, insn, size);
    return true;
}

static bool emit_branch(const struct us_code *code, const struct x86_form *form,
                        struct us_insn *insn, unsigned condition)
{
    us_emit_flow(insn, US_FLOW_JUMP, branch_target(code, form));
    insn->condition = (uint8_t)condition;
    return true;
}

static bool emit_syscall(const struct x86_form *form, struct us_insn *insn)
{
    insn->flow = US_FLOW_SYSCALL;
    us_emit_clobber(insn, x86_slot(form, X86_AX));
    if (form->word == 8) {
        us_emit_clobber(insn, x86_slot(form, X86_CX));
        us_emit_clobber(insn, X86_R11);
    }
    return true;
}

/* The register that the code at `target` sets to its return address before it returns, as i386's
 * PC thunks do even with a callee-saved one; US_REG_NONE for any other code. */
static unsigned thunk_register(const struct us_code *target)
{
    struct us_cursor cursor = us_code_cursor(target, false);
    uint32_t bytes = us_read_u32(&cursor); /* mov (%esp), %reg; ret */
    return (bytes & 0xffffc7ff) == 0xc324048b ? us_bits(bytes, 13, 11) : US_REG_NONE;
}

/* A retpoline makes an indirect jump out of a call and a return: it overwrites the address that the
 * call pushed. These are the instructions that do so, on x86-64 and in lld's PLT for i386. Returns
 * how many bytes of them start at `code`; zero if none. */
static size_t retpoline_store_at(const struct us_code *code)
{
    static const uint8_t swap_32[] = {0x89, 0x0c, 0x24, 0x8b, 0x4c, 0x24, 0x04,         0x89,
                                      0x44, 0x24, 0x04, 0x89, 0xc8, 0x59, OPCODE_RETURN};
    const uint8_t *at = code->bytes.data + code->offset;
    size_t left = code->bytes.size - code->offset;
    size_t rex = code->arch->word_size == 8;
    if (!rex && left >= sizeof swap_32 && memcmp(at, swap_32, sizeof swap_32) == 0)
        return sizeof swap_32 - 1;
    bool stores =
        left >= rex + 4 && (!rex || (at[0] & 0xfb) == 0x48) &&
        (us_load32(at + rex, false) & 0xffffc7ff) == 0xc3240489; /* mov %reg, (%sp); ret */
    return stores ? rex + 3 : 0;
}

static bool ends_retpoline(const struct us_code *code)
{
    static const uint8_t store_sizes[] = {3, 4, 14};
    struct us_code store;
    for (size_t i = 0; i < sizeof store_sizes; i++)
        if (move_by(code, -store_sizes[i], &store) && retpoline_store_at(&store) == store_sizes[i])
            return true;
    return false;
}

/* Whether a call is the start of a retpoline, or of a return thunk: the loop that catches the CPU's
 * speculation, `pause; lfence`, comes next. */
static bool starts_retpoline(const struct us_code *code, const struct x86_form *form,
                             const struct us_code *target)
{
    struct us_cursor next = us_code_cursor(code, true);
    us_cursor_skip(&next, form->length);
    return us_read_u32(&next) == 0xf3900fae || retpoline_store_at(target);
}

static bool describe_call(const struct us_code *code, const struct x86_form *form,
                          struct us_insn *insn)
{
    struct us_code target;
    if (move_by(code, form->length + form->immediate, &target)) {
        unsigned reg = form->word == 4 ? thunk_register(&target) : US_REG_NONE;
        if (reg != US_REG_NONE) {
            us_emit_constant(insn, reg, next_address(code, form));
            return true;
        }
        if (form->immediate == 0 && (target.bytes.data[target.offset] & 0xf8) == 0x58) {
            us_emit_constant(insn, US_REG_TEMP, next_address(code, form)); /* call 1f; 1: pop */
            return emit_push(form, insn, US_REG_TEMP);
        }
        if (starts_retpoline(code, form, &target))
            return emit_push(form, insn, US_REG_NONE) && emit_branch(code, form, insn, US_ALWAYS);
    }
    us_emit_flow(insn, US_FLOW_CALL, branch_target(code, form));
    return true;
}

/* The head of a PLT pushes one word of the GOT and jumps through the next. */
static bool enters_lazy_resolver(const struct us_code *code, const struct x86_form *jump)
{
    enum { PUSH_LENGTH = 6 };
    struct us_code before;
    struct x86_form push;
    return jump->memory && jump->index == US_REG_NONE && move_by(code, -PUSH_LENGTH, &before) &&
           us_x86_parse(&before, &push) && push.length == PUSH_LENGTH &&
           push.map == X86_MAP_PLAIN && push.opcode == OPCODE_GROUP5 && push.group == GROUP_PUSH &&
           push.base == jump->base &&
           (uint64_t)push.displacement + push.word == (uint64_t)jump->displacement;
}

static bool describe_group5(const struct us_code *code, const struct x86_form *form,
                            struct us_insn *insn)
{
    if (form->group < GROUP_CALL)
        return false;
    unsigned operand = emit_operand(form, insn);
    if (form->group == GROUP_PUSH)
        return emit_push(form, insn, operand);
    if (operand == US_REG_NONE) {
        operand = US_REG_TEMP;
        us_emit_clobber(insn, operand);
    }
    /* The resolver drops both pushed words, and goes on as a tail call would. */
    if (form->group == GROUP_JUMP && enters_lazy_resolver(code, form))
        emit_move_sp(form, insn, 2 * form->word);
    us_emit_flow_to_reg(insn, form->group == GROUP_CALL ? US_FLOW_CALL : US_FLOW_JUMP, operand);
    return true;
}

static bool describe_immediate_arithmetic(const struct x86_form *form, struct us_insn *insn,
                                          unsigned operation, unsigned reg)
{
    if (form->memory) /* fences and stack probes, which may touch the return address */
        return form->immediate == 0 && (operation == ALU_ADD || operation == ALU_OR);
    unsigned slot = x86_slot(form, reg);
    if (operation == ALU_AND && form->size >= 4)
        us_emit(insn, US_OP_AND, slot, slot, 0,
                form->size < form->word ? (uint32_t)form->immediate : form->immediate);
    else if (form->size == form->word && (operation == ALU_ADD || operation == ALU_SUB))
        us_emit_add(insn, slot, slot, operation == ALU_ADD ? form->immediate : -form->immediate);
    else
        return false;
    return true;
}

static bool describe_register_arithmetic(const struct x86_form *form, struct us_insn *insn)
{
    unsigned operation = form->opcode >> 3;
    bool to_reg = form->opcode & 2;
    unsigned slot = x86_slot(form, to_reg ? form->reg : form->rm);
    if (operation != ALU_ADD && !form->memory && form->reg == form->rm && form->size >= 4) {
        us_emit_constant(insn, slot, 0);
        return true;
    }
    if (operation == ALU_XOR || form->size != form->word ||
        (form->memory && !(to_reg && x86_is_flat(form))))
        return false;
    unsigned source = to_reg ? emit_operand(form, insn) : x86_slot(form, form->reg);
    us_emit(insn, operation == ALU_ADD ? US_OP_ADD_REG : US_OP_SUB_REG, slot, slot, source, 0);
    return true;
}

static bool describe_move(const struct x86_form *form, struct us_insn *insn)
{
    bool to_reg = form->opcode & 2;
    unsigned reg = x86_slot(form, form->reg), rm = x86_slot(form, form->rm);
    if (form->size == 2 || (form->memory && !x86_is_flat(form)))
        return false;
    if (form->memory && to_reg)
        emit_load(form, insn, US_OP_LOAD, reg, form->size);
    else if (form->memory)
        x86_emit_store(form, insn, reg, form->size);
    else if (form->size < form->word)
        us_emit(insn, US_OP_AND, to_reg ? reg : rm, to_reg ? rm : reg, 0, UINT32_MAX);
    else if (reg == rm)
        insn->padding = true;
    else
        us_emit_add(insn, to_reg ? reg : rm, to_reg ? rm : reg, 0);
    return true;
}

static bool describe_constant(const struct x86_form *form, struct us_insn *insn)
{
    if (form->memory || form->size == 2)
        return false;
    uint64_t value = (uint64_t)form->immediate;
    us_emit_constant(insn, x86_slot(form, form->rm), form->size == 4 ? (uint32_t)value : value);
    return true;
}

static bool describe_lea(const struct x86_form *form, struct us_insn *insn)
{
    if (form->size != form->word || form->narrow_address)
        return false;
    insn->padding = form->base == form->reg && form->index == US_REG_NONE && !form->displacement;
    if (!insn->padding)
        us_emit_add(insn, x86_slot(form, form->reg), emit_address(form, insn), form->displacement);
    return true;
}

static bool describe_exchange(const struct x86_form *form, struct us_insn *insn, unsigned reg)
{
    if (form->size != form->word ||
        (form->memory && (!x86_is_flat(form) || form->index != US_REG_NONE)))
        return false;
    unsigned slot = x86_slot(form, reg);
    if (form->memory) {
        emit_load(form, insn, US_OP_LOAD, US_REG_TEMP, form->word);
        x86_emit_store(form, insn, slot, form->word);
    } else {
        us_emit_add(insn, US_REG_TEMP, x86_slot(form, form->rm), 0);
        us_emit_add(insn, x86_slot(form, form->rm), slot, 0);
    }
    us_emit_add(insn, slot, US_REG_TEMP, 0);
    return true;
}

static bool describe_widening_load(const struct x86_form *form, struct us_insn *insn, enum us_op op,
                                   unsigned size)
{
    if (!form->memory || !x86_is_flat(form) || form->size < (op == US_OP_LOAD ? 4 : form->word))
        return false;
    emit_load(form, insn, op, x86_slot(form, form->reg), size);
    return true;
}

static bool describe_shift(const struct x86_form *form, struct us_insn *insn)
{
    enum { GROUP_SHIFT_LEFT = 4 };
    if (form->memory || form->group != GROUP_SHIFT_LEFT || form->size != form->word)
        return false;
    unsigned slot = x86_slot(form, form->rm);
    us_emit(insn, US_OP_ADD_REG, slot, US_REG_NONE, slot, form->immediate & (form->word * 8 - 1));
    return true;
}

static bool describe_enter(const struct x86_form *form, struct us_insn *insn)
{
    unsigned bp = x86_slot(form, X86_BP), sp = x86_slot(form, X86_SP);
    int64_t display = (form->group & 31) * form->word;
    emit_push(form, insn, bp);
    us_emit_add(insn, bp, sp, 0);
    emit_move_sp(form, insn, -display - (uint16_t)form->immediate);
    return true;
}

static bool describe_stack(const struct x86_form *form, struct us_insn *insn)
{
    switch (form->opcode) {
    case 0x06: /* segment registers, constants and the flags */
    case 0x0e:
    case 0x16:
    case 0x1e:
    case 0x68:
    case 0x6a:
    case 0x9c:
        return emit_push(form, insn, US_REG_NONE);
    case 0x07:
    case 0x17:
    case 0x1f:
    case 0x9d:
        return emit_pop(form, insn, US_REG_NONE);
    case 0x60: /* pusha */
        for (unsigned reg = X86_AX; reg <= X86_DI; reg++)
            emit_push(form, insn, reg == X86_SP ? US_REG_NONE : reg);
        return true;
    case 0x61: /* popa */
        for (unsigned reg = X86_DI + 1; reg-- > X86_AX;)
            emit_pop(form, insn, reg == X86_SP ? US_REG_NONE : reg);
        return true;
    case 0x8f:
        emit_pop(form, insn, form->memory ? US_REG_TEMP : x86_slot(form, form->rm));
        if (form->memory)
            x86_emit_store(form, insn, US_REG_TEMP, stack_item_size(form));
        return true;
    case 0xc8:
        return describe_enter(form, insn);
    case 0xc9: /* leave */
        us_emit_add(insn, x86_slot(form, X86_SP), x86_slot(form, X86_BP), 0);
        return emit_pop(form, insn, x86_slot(form, X86_BP));
    default:
        return false;
    }
}

static bool describe_flow(const struct us_code *code, const struct x86_form *form,
                          struct us_insn *insn)
{
    switch (form->opcode) {
    case 0xc2:
    case OPCODE_RETURN:
        insn->popped = (uint16_t)form->immediate;
        us_emit_flow_to_reg(insn, ends_retpoline(code) ? US_FLOW_JUMP : US_FLOW_RETURN,
                            US_REG_TEMP);
        return emit_pop(form, insn, US_REG_TEMP);
    case 0xcc: /* int3, with which lld fills gaps */
        insn->padding = true;
        insn->flow = US_FLOW_TRAP;
        return true;
    case 0xf4: /* hlt */
        insn->flow = US_FLOW_TRAP;
        return true;
    case 0xcd:
        return emit_syscall(form, insn);
    case 0xe0: /* loop, jcxz */
    case 0xe1:
    case 0xe2:
    case 0xe3:
        us_x86_clobber(form, insn);
        return emit_branch(code, form, insn, US_IF_UNKNOWN);
    case OPCODE_CALL:
        return describe_call(code, form, insn);
    case 0xe9:
    case 0xeb:
        return emit_branch(code, form, insn, US_ALWAYS);
    case OPCODE_GROUP5:
        return describe_group5(code, form, insn);
    default:
        return describe_stack(form, insn);
    }
}

static bool describe_plain(const struct us_code *code, const struct x86_form *form,
                           struct us_insn *insn)
{
    switch (form->opcode & 0xf8) {
    case 0x50:
        return emit_push(form, insn, x86_slot(form, form->rm));
    case 0x58:
        return emit_pop(form, insn, x86_slot(form, form->rm));
    case 0x70:
    case 0x78:
        return emit_branch(code, form, insn, US_IF_UNKNOWN);
    case 0x90:
        insn->padding = form->rm == X86_AX && !form->repeat;
        return form->rm == X86_AX || describe_exchange(form, insn, X86_AX);
    case 0xb8:
        return describe_constant(form, insn);
    default:
        break;
    }
    switch (form->opcode) {
    case 0x01:
    case 0x03:
    case 0x29:
    case 0x2b:
    case 0x31:
    case 0x33:
        return describe_register_arithmetic(form, insn);
    case 0x05:
    case 0x25:
    case 0x2d:
        return describe_immediate_arithmetic(form, insn, form->opcode >> 3, X86_AX);
    case 0x63:
        return form->word == 8 && describe_widening_load(form, insn, US_OP_LOAD_SIGNED, 4);
    case 0x81:
    case 0x83:
        return describe_immediate_arithmetic(form, insn, form->group, form->rm);
    case 0x87:
        return describe_exchange(form, insn, form->reg);
    case 0x89:
    case 0x8b:
        return describe_move(form, insn);
    case 0x8d:
        return describe_lea(form, insn);
    case 0xa1: /* jmpabs, with REX2 */
        if (form->rex2)
            us_emit_flow_to_reg(insn, US_FLOW_JUMP, US_REG_TEMP);
        return form->rex2;
    case 0xc1:
        return describe_shift(form, insn);
    case 0xc6:
    case 0xc7:
        if (form->group == 0)
            return form->opcode == 0xc7 && describe_constant(form, insn);
        us_emit_clobber(insn, x86_slot(form, X86_AX)); /* xabort, xbegin */
        return true;
    default:
        return describe_flow(code, form, insn);
    }
}

static bool describe_escaped(const struct us_code *code, const struct x86_form *form,
                             struct us_insn *insn)
{
    if ((form->opcode & 0xf0) == 0x80)
        return emit_branch(code, form, insn, US_IF_UNKNOWN);
    switch (form->opcode) {
    case 0x05: /* syscall, sysenter */
    case 0x34:
        return emit_syscall(form, insn);
    case 0x0b: /* ud2, ud1, ud0 */
    case 0xb9:
    case 0xff:
        insn->flow = US_FLOW_TRAP;
        return true;
    case 0x1f:
        insn->padding = true;
        return true;
    case 0xa0: /* fs and gs */
    case 0xa8:
        return emit_push(form, insn, US_REG_NONE);
    case 0xa1:
    case 0xa9:
        return emit_pop(form, insn, US_REG_NONE);
    case 0xb6:
    case 0xb7:
        return describe_widening_load(form, insn, US_OP_LOAD, 1 + (form->opcode & 1U));
    case 0xbe:
    case 0xbf:
        return describe_widening_load(form, insn, US_OP_LOAD_SIGNED, 1 + (form->opcode & 1U));
    default:
        return false;
    }
}

static bool describe_apx(const struct x86_form *form, struct us_insn *insn)
{
    unsigned rm = x86_slot(form, form->rm), other = x86_slot(form, form->vvvv);
    if (form->memory)
        return false;
    if (form->opcode == OPCODE_GROUP5 && form->group == GROUP_PUSH) /* push2 */
        return emit_push(form, insn, other) && emit_push(form, insn, rm);
    if (form->opcode == 0x8f) /* pop2 */
        return emit_pop(form, insn, other) && emit_pop(form, insn, rm);
    if ((form->opcode != 0x81 && form->opcode != 0x83) || form->size != form->word ||
        (form->group != ALU_ADD && form->group != ALU_SUB))
        return false;
    us_emit_add(insn, form->new_destination ? other : rm, rm,
                form->group == ALU_ADD ? form->immediate : -form->immediate);
    return true;
}

static bool describe(const struct us_code *code, const struct x86_form *form, struct us_insn *insn)
{
    switch (form->map) {
    case X86_MAP_PLAIN:
        return describe_plain(code, form, insn);
    case X86_MAP_0F:
        return !form->vector && describe_escaped(code, form, insn);
    case X86_MAP_APX:
        return describe_apx(form, insn);
    default:
        return false;
    }
}

/* A comparison with a constant may bound a jump table, until another test is made. */
static void note_comparison(const struct x86_form *form, struct us_insn *insn)
{
    unsigned opcode = form->opcode;
    bool grouped = opcode >= 0x80 && opcode <= 0x83;
    unsigned operation = grouped ? form->group : opcode >> 3;
    insn->sets_flags = operation == ALU_CMP || operation == ALU_AND || operation == ALU_SUB ||
                       opcode == 0x84 || opcode == 0x85;
    if (operation == ALU_CMP && (grouped || opcode >= 0x3c))
        us_emit_limit(insn, US_REG_NONE,
                      (opcode & 1 ? form->immediate : (uint8_t)form->immediate) + 1);
}

static bool is_user_code(const struct x86_form *form)
{
    if (form->map != X86_MAP_PLAIN)
        return true;
    switch (form->opcode) {
    case 0x00: /* two zero bytes are valid, but they are always filler or data */
        return form->length != 2 || form->base != X86_AX || form->reg != X86_AX;
    case 0x8d:
        return form->memory;
    case 0xfe:
        return form->group < GROUP_CALL;
    case OPCODE_GROUP5: /* the odd ones from 3 up are far or undefined */
        return form->group < GROUP_CALL || form->group % 2 == 0;
    default:
        return true;
    }
}

static bool decode(const struct us_code *code, struct us_insn *insn)
{
    struct x86_form form;
    if (!us_x86_parse(code, &form) || !is_user_code(&form))
        return false;
    insn->length = form.length;
    if (form.map == X86_MAP_PLAIN)
        note_comparison(&form, insn);
    if (!describe(code, &form, insn))
        us_x86_clobber(&form, insn);
    return true;
}

/* Prefixes do not change where a call ends, so it is enough to look for its opcode. */
static bool follows_call(const struct us_code *code)
{
    enum { SHORTEST_CALL = 2, LONGEST_CALL = 7 };
    for (int length = SHORTEST_CALL; length <= LONGEST_CALL; length++) {
        struct us_code start;
        struct x86_form form;
        if (!move_by(code, -length, &start))
            return false;
        uint8_t opcode = start.bytes.data[start.offset];
        if ((opcode == OPCODE_CALL || opcode == OPCODE_GROUP5) && us_x86_parse(&start, &form) &&
            form.length == length && (opcode == OPCODE_CALL || form.group == GROUP_CALL))
            return true;
    }
    return false;
}

/* Compilers do not align the stack for a call to a local function that has no need of it. */
const struct us_decoder us_x86_64_decoder = {
    .alignment = 1, .stack_alignment = 8, .decode = decode, .follows_call = follows_call};
const struct us_decoder us_i386_decoder = {.alignment = 1,
                                           .stack_alignment = 4,
                                           .callees_may_pop = true,
                                           .decode = decode,
                                           .follows_call = follows_call};
