/* LA64, with the vector extensions LSX and LASX. */
#include "arch/insn.h"

enum { ZERO = 0, RA = 1, A0 = 4, T0 = 12, T8 = 20 };
enum { JIRL = 0x13, B, BL, BLTU = 0x1a };

/* An instruction, with its register fields as slots. */
struct fields {
    uint32_t word;
    unsigned rd, rj, rk;
};

static unsigned slot(unsigned reg)
{
    return reg == ZERO ? US_REG_NONE : reg;
}

static int64_t signed_bits(uint32_t word, unsigned high, unsigned low)
{
    return us_sign_extend(us_bits(word, high, low), high - low + 1);
}

static bool decode_register_operation(struct fields at, struct us_insn *insn)
{
    switch (at.word >> 15) {
    case 0x00: /* two registers; rdtime writes both */
        if (at.word >= 0x6000 && at.word < 0x6c00)
            us_emit_clobber(insn, at.rj);
        us_emit_clobber(insn, at.rd);
        return at.word >= 0x1000;
    case 0x21: /* add.d */
        us_emit(insn, US_OP_ADD_REG, at.rd, at.rj, at.rk, 0);
        return true;
    case 0x23: /* sub.d */
        us_emit(insn, US_OP_SUB_REG, at.rd, at.rj, at.rk, 0);
        return true;
    case 0x2a: /* or, which is how to move */
        if (at.rk == US_REG_NONE || at.rj == US_REG_NONE)
            us_emit_add(insn, at.rd, at.rk == US_REG_NONE ? at.rj : at.rk, 0);
        else
            us_emit_clobber(insn, at.rd);
        return true;
    case 0x54: /* break, dbcl */
    case 0x55:
        insn->flow = US_FLOW_TRAP;
        return true;
    case 0x56:
        insn->flow = US_FLOW_SYSCALL;
        us_emit_clobber(insn, A0);
        for (unsigned reg = T0; reg <= T8; reg++)
            us_emit_clobber(insn, reg);
        return true;
    case 0x58 ... 0x5b: /* alsl.d */
        us_emit(insn, US_OP_ADD_REG, at.rd, at.rk, at.rj, us_bits(at.word, 16, 15) + 1);
        return true;
    default:
        us_emit_clobber(insn, at.rd);
        return true;
    }
}

/* The moves from a floating-point, status or condition register. */
static bool float_writes_integer(uint32_t word)
{
    uint32_t operation = word >> 10;
    return (operation >= 0x452d && operation <= 0x452f) || operation == 0x4532 ||
           operation == 0x4537;
}

static bool decode_arithmetic(struct fields at, struct us_insn *insn)
{
    switch (at.word >> 22) {
    case 0x0:
        return decode_register_operation(at, insn);
    case 0x4:
        if (float_writes_integer(at.word))
            us_emit_clobber(insn, at.rd);
        return true;
    case 0x5 ... 0x7:
        return false;
    case 0x9: /* sltui */
        us_emit_limit(insn, US_REG_NONE, signed_bits(at.word, 21, 10));
        us_emit_clobber(insn, at.rd);
        return true;
    case 0xa: /* addi.w, which compilers apply to constants and never to addresses */
    case 0xb: /* addi.d */
        us_emit_add(insn, at.rd, at.rj, signed_bits(at.word, 21, 10));
        return true;
    case 0xe:
        us_emit(insn, US_OP_OR, at.rd, at.rj, 0, us_bits(at.word, 21, 10));
        return true;
    default:
        us_emit_clobber(insn, at.rd);
        insn->padding = at.word == 0x03400000;
        return true;
    }
}

/* `kind` counts through signed loads, stores and unsigned loads, each of 1, 2, 4 and 8 bytes. The
 * kinds after those touch no general register. */
static void load_or_store(struct us_insn *insn, unsigned kind, unsigned reg, unsigned base,
                          int64_t offset)
{
    enum { LOAD_DOUBLE = 3, FIRST_UNSIGNED = 8, PRELOAD = 11 };
    unsigned size = 1U << kind % 4;
    if (kind < LOAD_DOUBLE)
        us_emit(insn, US_OP_LOAD_SIGNED, reg, base, size, offset);
    else if (kind > LOAD_DOUBLE && kind < FIRST_UNSIGNED)
        us_emit_store(insn, reg, base, offset, size);
    else if (kind < PRELOAD)
        us_emit_load(insn, reg, base, offset, size);
}

static void decode_indexed(struct fields at, struct us_insn *insn)
{
    unsigned operation = us_bits(at.word, 25, 16);
    if (operation < 0x2c) {
        us_emit(insn, US_OP_ADD_REG, US_REG_TEMP, at.rj, at.rk, 0);
        load_or_store(insn, operation / 4, at.rd, US_REG_TEMP, 0);
    } else if ((operation >= 0x57 && operation < 0x72) || (operation >= 0x78 && operation < 0x7c)) {
        us_emit_clobber(insn, at.rd); /* atomics, and loads that check a bound */
    }
}

/* The low 16 bits of the offset are in one place, and its `high_bits` others at the bottom. */
static uint64_t target_of(uint32_t word, uint64_t address, unsigned high_bits)
{
    uint32_t offset = (word & ((1U << high_bits) - 1)) << 16 | us_bits(word, 25, 10);
    return address + (uint64_t)(4 * us_sign_extend(offset, 16 + high_bits));
}

/* Only a link through ra is a call: the PLT links through t1, to tell the resolver who it is. */
static void jump_through(struct fields at, uint64_t address, struct us_insn *insn)
{
    us_emit_add(insn, US_REG_TEMP, at.rj, 4 * signed_bits(at.word, 25, 10));
    us_emit_flow_to_reg(insn, at.rd == RA ? US_FLOW_CALL : US_FLOW_JUMP, US_REG_TEMP);
    if (at.rd != RA)
        us_emit_constant(insn, at.rd, address + 4);
}

static void decode_branch(struct fields at, uint64_t address, struct us_insn *insn)
{
    unsigned opcode = at.word >> 26;
    if (at.word == 0x4c000020) {
        us_emit_flow_to_reg(insn, US_FLOW_RETURN, RA);
    } else if (opcode == JIRL) {
        jump_through(at, address, insn);
    } else if (opcode == B || opcode == BL) {
        us_emit_flow(insn, opcode == B ? US_FLOW_JUMP : US_FLOW_CALL,
                     target_of(at.word, address, 10));
    } else {
        us_emit_flow(insn, US_FLOW_JUMP, target_of(at.word, address, opcode < JIRL ? 5 : 0));
        insn->condition = US_IF_UNKNOWN;
    }
    if (opcode >= BLTU) { /* the limit is inclusive on the left and exclusive on the right */
        us_emit_limit(insn, at.rd, 0);
        us_emit_limit(insn, at.rj, 1);
    }
}

static bool decode_word(struct fields at, uint64_t address, struct us_insn *insn)
{
    uint32_t word = at.word;
    uint64_t upper = (uint64_t)signed_bits(word, 24, 5);
    bool second = us_bits(word, 25, 25); /* of the two instructions that share an opcode */
    switch (word >> 26) {
    case 0x00:
        return decode_arithmetic(at, insn);
    case 0x02: /* floating point and vectors: fused products, comparisons, loads and stores */
    case 0x03:
    case 0x0c:
        return true;
    case 0x04: /* addu16i.d */
        us_emit_add(insn, at.rd, at.rj, 65536 * signed_bits(word, 25, 10));
        return true;
    case 0x05: /* lu12i.w, lu32i.d */
        if (second)
            us_emit_clobber(insn, at.rd);
        else
            us_emit_constant(insn, at.rd, upper << 12);
        return true;
    case 0x06: /* pcaddi, pcalau12i */
        us_emit_constant(insn, at.rd,
                         second ? (address & ~UINT64_C(0xfff)) + (upper << 12)
                                : address + (upper << 2));
        return true;
    case 0x07: /* pcaddu12i, pcaddu18i */
        us_emit_constant(insn, at.rd, address + (upper << (second ? 18 : 12)));
        return true;
    case 0x08: /* ll, sc */
        us_emit_clobber(insn, at.rd);
        return true;
    case 0x09: /* ldptr, stptr */
        load_or_store(insn, 2 + second + 4 * us_bits(word, 24, 24), at.rd, at.rj,
                      4 * signed_bits(word, 23, 10));
        return true;
    case 0x0a:
        load_or_store(insn, us_bits(word, 25, 22), at.rd, at.rj, signed_bits(word, 21, 10));
        return true;
    case 0x0b: /* vld and vst; ldl and ldr */
        if (us_bits(word, 25, 24) == 2)
            us_emit_clobber(insn, at.rd);
        return true;
    case 0x0e:
        decode_indexed(at, insn);
        return true;
    case 0x10 ... 0x1b:
        decode_branch(at, address, insn);
        return true;
    case 0x1c: /* vectors, of which vpickve2gr alone has an integer result */
    case 0x1d:
        if (us_bits(word, 25, 15) == 0x5df || us_bits(word, 25, 15) == 0x5e7)
            us_emit_clobber(insn, at.rd);
        return true;
    default:
        return false;
    }
}

static bool decode(const struct us_code *code, struct us_insn *insn)
{
    struct us_cursor cursor = us_code_cursor(code, false);
    uint32_t word = us_read_u32(&cursor);
    struct fields at = {word, slot(us_bits(word, 4, 0)), slot(us_bits(word, 9, 5)),
                        slot(us_bits(word, 14, 10))};
    insn->length = 4;
    return !cursor.failed && decode_word(at, code->address, insn);
}

static bool follows_call(const struct us_code *code)
{
    struct us_cursor cursor = us_cursor_over(code->bytes, false);
    us_cursor_seek(&cursor, (uint64_t)code->offset - 4);
    uint32_t word = us_read_u32(&cursor);
    return word >> 26 == BL || (word >> 26 == JIRL && us_bits(word, 4, 0) == RA);
}

const struct us_decoder us_loongarch_decoder = {
    .alignment = 4,
    .stack_alignment = 16,
    .decode = decode,
    .follows_call = follows_call,
};
