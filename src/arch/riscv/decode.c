/* RV64GC, and Zcmp. Other extensions keep to the major opcodes, which say where the destination is.
 */
#include "arch/insn.h"

enum { ZERO = 0, RA = 1, SP = 2, T0 = 5, A0 = 10, A1 = 11 };
enum { HAS_ZCMP = 1 };

static unsigned slot(unsigned reg)
{
    return reg == ZERO ? US_REG_NONE : reg;
}

static int64_t signed_field(uint32_t field, unsigned bits)
{
    return us_sign_extend(field, bits);
}

static void jump_and_link(struct us_insn *insn, unsigned link, uint64_t target)
{
    us_emit_flow(insn, link == ZERO ? US_FLOW_JUMP : US_FLOW_CALL, target);
    insn->link = (uint8_t)link;
}

static void jump_through(struct us_insn *insn, unsigned link, unsigned base, int64_t offset)
{
    us_emit_add(insn, US_REG_TEMP, slot(base), offset);
    enum us_flow flow = link != ZERO ? US_FLOW_CALL : base == RA ? US_FLOW_RETURN : US_FLOW_JUMP;
    us_emit_flow_to_reg(insn, flow, US_REG_TEMP);
    insn->link = (uint8_t)link;
}

static void branch(struct us_insn *insn, uint64_t target)
{
    us_emit_flow(insn, US_FLOW_JUMP, target);
    insn->condition = US_IF_UNKNOWN;
}

static bool decode_branch(uint32_t word, uint64_t address, struct us_insn *insn)
{
    uint32_t offset = us_bits(word, 31, 31) << 12 | us_bits(word, 7, 7) << 11 |
                      us_bits(word, 30, 25) << 5 | us_bits(word, 11, 8) << 1;
    unsigned kind = us_bits(word, 14, 12);
    branch(insn, address + (uint64_t)signed_field(offset, 13));
    if (kind >= 6) { /* bltu, bgeu: the limit is inclusive on the left and exclusive on the right */
        us_emit_limit(insn, slot(us_bits(word, 24, 20)), 0);
        us_emit_limit(insn, slot(us_bits(word, 19, 15)), 1);
    }
    return kind != 2 && kind != 3;
}

static bool decode_system(uint32_t word, struct us_insn *insn)
{
    if (word == 0x00000073) { /* ecall */
        insn->flow = US_FLOW_SYSCALL;
        us_emit_clobber(insn, A0);
    } else if (us_bits(word, 14, 12) == 0 || word == 0xc0001073) { /* ebreak, privileged, unimp */
        insn->flow = US_FLOW_TRAP;
    } else {
        us_emit_clobber(insn, slot(us_bits(word, 11, 7)));
    }
    return true;
}

static void decode_register_operation(uint32_t word, struct us_insn *insn)
{
    unsigned rd = slot(us_bits(word, 11, 7));
    unsigned rs1 = slot(us_bits(word, 19, 15));
    unsigned rs2 = slot(us_bits(word, 24, 20));
    unsigned kind = us_bits(word, 14, 12);
    unsigned group = us_bits(word, 31, 25);
    if (kind == 0 && (group == 0 || group == 0x20))
        us_emit(insn, group ? US_OP_SUB_REG : US_OP_ADD_REG, rd, rs1, rs2, 0);
    else if (group == 0x10 && kind % 2 == 0) /* sh1add, sh2add, sh3add */
        us_emit(insn, US_OP_ADD_REG, rd, rs2, rs1, kind / 2);
    else
        us_emit_clobber(insn, rd);
}

/* The routines that save registers count the frame in units of 16 bytes. Other shifts may scale an
 * index, which had better stay unknown. */
static void shift_left(struct us_insn *insn, unsigned reg, unsigned source, unsigned amount)
{
    if (amount != 4) {
        us_emit_clobber(insn, reg);
        return;
    }
    us_emit(insn, US_OP_SUB_REG, US_REG_TEMP, US_REG_NONE, source, amount);
    us_emit(insn, US_OP_SUB_REG, reg, US_REG_NONE, US_REG_TEMP, 0);
}

/* Comparisons, conversions and moves are the floating-point operations with an integer result. */
static bool writes_integer(uint32_t word)
{
    unsigned operation = us_bits(word, 31, 27);
    return operation == 0x14 || operation == 0x18 || operation == 0x1c;
}

static bool decode_full(uint32_t word, uint64_t address, struct us_insn *insn)
{
    unsigned rd = us_bits(word, 11, 7);
    unsigned rs1 = us_bits(word, 19, 15);
    unsigned kind = us_bits(word, 14, 12);
    int64_t immediate = signed_field(word >> 20, 12);
    int64_t upper = signed_field(word & 0xfffff000, 32);
    switch (word & 0x7f) {
    case 0x03:
        us_emit(insn, kind < 3 ? US_OP_LOAD_SIGNED : US_OP_LOAD, slot(rd), slot(rs1),
                1U << kind % 4, immediate);
        return kind != 7;
    case 0x23:
        us_emit_store(insn, slot(us_bits(word, 24, 20)), slot(rs1),
                      signed_field(us_bits(word, 31, 25) << 5 | rd, 12), 1U << kind % 4);
        return kind < 4;
    case 0x13: /* addi and its kin */
    case 0x1b: /* addiw, which compilers apply to constants and never to addresses */
        if (kind == 0)
            us_emit_add(insn, slot(rd), slot(rs1), immediate);
        else if (kind == 1)
            shift_left(insn, slot(rd), slot(rs1), word >> 20);
        else
            us_emit_clobber(insn, slot(rd));
        insn->padding = word == 0x13;
        return true;
    case 0x17: /* auipc */
        us_emit_constant(insn, slot(rd), address + (uint64_t)upper);
        return true;
    case 0x37: /* lui */
        us_emit_constant(insn, slot(rd), (uint64_t)upper);
        return true;
    case 0x33:
        decode_register_operation(word, insn);
        return true;
    case 0x2f: /* atomics */
    case 0x3b: /* 32-bit arithmetic */
        us_emit_clobber(insn, slot(rd));
        return true;
    case 0x53:
        if (writes_integer(word))
            us_emit_clobber(insn, slot(rd));
        return true;
    case 0x57: /* vectors: vsetvl, and the moves and counts into an integer register */
        if (kind == 7 || (kind == 2 && us_bits(word, 31, 26) == 0x10))
            us_emit_clobber(insn, slot(rd));
        return true;
    case 0x07: /* floating-point and vector loads and stores, fences, fused multiplications */
    case 0x27:
    case 0x0f:
    case 0x43:
    case 0x47:
    case 0x4b:
    case 0x4f:
        return true;
    case 0x63:
        return decode_branch(word, address, insn);
    case 0x67:
        jump_through(insn, rd, rs1, immediate);
        return kind == 0;
    case 0x6f: {
        uint32_t offset = us_bits(word, 31, 31) << 20 | us_bits(word, 19, 12) << 12 |
                          us_bits(word, 20, 20) << 11 | us_bits(word, 30, 21) << 1;
        jump_and_link(insn, rd, address + (uint64_t)signed_field(offset, 21));
        return true;
    }
    case 0x73:
        return decode_system(word, insn);
    default:
        return false;
    }
}

/* Loads and stores among x8 to x15, and c.addi4spn. */
static bool decode_quadrant_0(uint32_t half, struct us_insn *insn)
{
    unsigned reg = 8 + us_bits(half, 4, 2);
    unsigned base = 8 + us_bits(half, 9, 7);
    uint32_t word_offset =
        us_bits(half, 5, 5) << 6 | us_bits(half, 12, 10) << 3 | us_bits(half, 6, 6) << 2;
    uint32_t double_offset = us_bits(half, 6, 5) << 6 | us_bits(half, 12, 10) << 3;
    switch (half >> 13) {
    case 0:
        us_emit_add(insn, reg, SP,
                    us_bits(half, 10, 7) << 6 | us_bits(half, 12, 11) << 4 |
                        us_bits(half, 5, 5) << 3 | us_bits(half, 6, 6) << 2);
        return us_bits(half, 12, 5) != 0;
    case 2:
        us_emit(insn, US_OP_LOAD_SIGNED, reg, base, 4, word_offset);
        return true;
    case 3:
        us_emit_load(insn, reg, base, double_offset, 8);
        return true;
    case 4: /* Zcb's loads and stores of bytes and halves */
        if (!us_bits(half, 11, 11))
            us_emit_clobber(insn, reg);
        return !us_bits(half, 12, 12);
    case 7:
        us_emit_store(insn, reg, base, double_offset, 8);
        return true;
    default:
        return true;
    }
}

/* Arithmetic with constants, and branches. */
static bool decode_quadrant_1(uint32_t half, uint64_t address, struct us_insn *insn)
{
    unsigned rd = slot(us_bits(half, 11, 7));
    int64_t immediate = signed_field(us_bits(half, 12, 12) << 5 | us_bits(half, 6, 2), 6);
    uint32_t offset;
    switch (half >> 13) {
    case 0: /* c.addi */
    case 1: /* c.addiw */
        us_emit_add(insn, rd, rd, immediate);
        insn->padding = half == 1;
        return true;
    case 2:
        us_emit_constant(insn, rd, (uint64_t)immediate);
        return true;
    case 3:
        offset = us_bits(half, 12, 12) << 9 | us_bits(half, 4, 3) << 7 | us_bits(half, 5, 5) << 6 |
                 us_bits(half, 2, 2) << 5 | us_bits(half, 6, 6) << 4;
        if (rd == SP)
            us_emit_add(insn, SP, SP, signed_field(offset, 10));
        else
            us_emit_constant(insn, rd, (uint64_t)(immediate * 4096));
        return true;
    case 4:
        us_emit_clobber(insn, 8 + us_bits(half, 9, 7));
        return true;
    case 5:
        offset = us_bits(half, 12, 12) << 11 | us_bits(half, 8, 8) << 10 |
                 us_bits(half, 10, 9) << 8 | us_bits(half, 6, 6) << 7 | us_bits(half, 7, 7) << 6 |
                 us_bits(half, 2, 2) << 5 | us_bits(half, 11, 11) << 4 | us_bits(half, 5, 3) << 1;
        jump_and_link(insn, ZERO, address + (uint64_t)signed_field(offset, 12));
        return true;
    default:
        offset = us_bits(half, 12, 12) << 8 | us_bits(half, 6, 5) << 6 | us_bits(half, 2, 2) << 5 |
                 us_bits(half, 11, 10) << 3 | us_bits(half, 4, 3) << 1;
        branch(insn, address + (uint64_t)signed_field(offset, 9));
        return true;
    }
}

/* Loads and stores on the stack, moves, and jumps through a register. */
static bool decode_quadrant_2(uint32_t half, struct us_insn *insn)
{
    unsigned rd = us_bits(half, 11, 7);
    unsigned rs2 = us_bits(half, 6, 2);
    bool high = us_bits(half, 12, 12);
    switch (half >> 13) {
    case 0:
        shift_left(insn, slot(rd), slot(rd), high ? 32 + rs2 : rs2);
        return true;
    case 2: /* c.lwsp */
        us_emit_clobber(insn, slot(rd));
        return true;
    case 3:
        us_emit_load(
            insn, slot(rd), SP,
            us_bits(half, 4, 2) << 6 | us_bits(half, 12, 12) << 5 | us_bits(half, 6, 5) << 3, 8);
        return rd != ZERO;
    case 4:
        if (rs2 != ZERO && high)
            us_emit(insn, US_OP_ADD_REG, slot(rd), slot(rd), rs2, 0);
        else if (rs2 != ZERO)
            us_emit_add(insn, slot(rd), rs2, 0);
        else if (rd != ZERO)
            jump_through(insn, high ? RA : ZERO, rd, 0);
        else
            insn->flow = US_FLOW_TRAP;
        return true;
    case 7:
        us_emit_store(insn, slot(rs2), SP, us_bits(half, 9, 7) << 6 | us_bits(half, 12, 10) << 3,
                      8);
        return true;
    default:
        return true;
    }
}

/* The register that the calling convention names s`index`. */
static unsigned saved_register(unsigned index)
{
    return index < 2 ? 8 + index : 16 + index;
}

/* cm.push, cm.pop and their kin. The list is ra, then s0 upwards, with the last at the top. */
static bool decode_push_or_pop(uint32_t half, struct us_insn *insn)
{
    enum { PUSH, POP, POP_AND_RETURN_ZERO, POP_AND_RETURN };
    unsigned kind = us_bits(half, 10, 9), list = us_bits(half, 7, 4);
    if (list < 4 || us_bits(half, 8, 8))
        return false;
    unsigned count = list == 15 ? 13 : list - 3;
    int64_t size = 16 * (int64_t)((count + 1) / 2 + us_bits(half, 3, 2));
    for (unsigned i = 0; i < count; i++) {
        unsigned reg = i ? saved_register(i - 1) : RA;
        int64_t from_top = -8 * (int64_t)(count - i);
        if (kind == PUSH)
            us_emit_store(insn, reg, SP, from_top, 8);
        else
            us_emit_load(insn, reg, SP, size + from_top, 8);
    }
    us_emit_add(insn, SP, SP, kind == PUSH ? -size : size);
    if (kind == POP_AND_RETURN_ZERO)
        us_emit_constant(insn, A0, 0);
    if (kind >= POP_AND_RETURN_ZERO)
        jump_through(insn, ZERO, RA, 0);
    return true;
}

/* Zcmp takes over the encodings of c.fsdsp. */
static bool decode_zcmp(uint32_t half, struct us_insn *insn)
{
    if (us_bits(half, 12, 11) == 3)
        return decode_push_or_pop(half, insn);
    bool to_arguments = us_bits(half, 6, 6); /* cm.mva01s, or else cm.mvsa01 */
    unsigned first = saved_register(us_bits(half, 9, 7));
    unsigned second = saved_register(us_bits(half, 4, 2));
    us_emit_add(insn, to_arguments ? A0 : first, to_arguments ? first : A0, 0);
    us_emit_add(insn, to_arguments ? A1 : second, to_arguments ? second : A1, 0);
    return us_bits(half, 12, 10) == 3 && us_bits(half, 5, 5);
}

/* The attributes hold the name of the instruction set, such as "rv64i2p1_m2p0_zca1p0_zcmp1p0". */
static uint8_t extensions_of(uint32_t elf_flags, struct us_bytes attributes)
{
    static const char name[] = "_zcmp";
    (void)elf_flags;
    return attributes.size && memmem(attributes.data, attributes.size, name, strlen(name))
               ? HAS_ZCMP
               : 0;
}

static bool is_full_length(uint32_t half)
{
    return (half & 3) == 3;
}

static bool decode(const struct us_code *code, struct us_insn *insn)
{
    struct us_cursor cursor = us_code_cursor(code, false);
    uint32_t word = us_read_u16(&cursor);
    insn->length = is_full_length(word) ? 4 : 2;
    if (is_full_length(word))
        word |= (uint32_t)us_read_u16(&cursor) << 16;
    if (cursor.failed)
        return false;
    switch (word & 3) {
    case 0:
        return decode_quadrant_0(word, insn);
    case 1:
        return decode_quadrant_1(word, code->address, insn);
    case 2:
        if (code->extensions & HAS_ZCMP && word >> 13 == 5)
            return decode_zcmp(word, insn);
        return decode_quadrant_2(word, insn);
    default:
        return decode_full(word, code->address, insn);
    }
}

/* Zero before the segment's start. */
static uint32_t half_before(const struct us_code *code, size_t distance)
{
    struct us_cursor cursor = us_cursor_over(code->bytes, false);
    us_cursor_seek(&cursor, (uint64_t)code->offset - distance);
    return us_read_u16(&cursor);
}

static bool follows_call(const struct us_code *code)
{
    uint32_t last = half_before(code, 2);
    uint32_t first = half_before(code, 4);
    unsigned link = us_bits(first, 11, 7);
    if ((last & 0xf07f) == 0x9002 && last != 0x9002) /* c.jalr */
        return true;
    return (link == RA || link == T0) && ((first & 0x7f) == 0x6f || (first & 0x707f) == 0x67);
}

/* A half that cannot begin a full-length instruction ends one of either length; after it, those
 * that can come in pairs. */
static bool starts_instruction(const struct us_code *code)
{
    enum { MAX_RUN = 64 };
    size_t run = 0;
    while (run < MAX_RUN && is_full_length(half_before(code, 2 * (run + 1))))
        run++;
    return run % 2 == 0;
}

const struct us_decoder us_riscv_decoder = {
    .alignment = 2,
    .stack_alignment = 16,
    .millicode_link = T0,
    .decode = decode,
    .follows_call = follows_call,
    .extensions_of = extensions_of,
    .starts_instruction = starts_instruction,
};
