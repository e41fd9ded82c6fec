/* MIPS16e, in which routers' programs are built to save flash. Only jumps have a delay slot, and
 * each is decoded together with it. A prefix of two bytes widens an instruction's constant. */
#include "arch/mips/decode.h"

enum { T8 = 24, SP = 29, RA = 31 };
enum {
    NEAR_PC = 0x01,
    JAL = 0x03,
    LOAD_LITERAL = 0x16,
    TWO_REGISTERS = 0x1d,
    EXTEND = 0x1e,
    NOP = 0x6500
};

struct fields {
    uint32_t half, prefix; /* the prefix is zero if there is none */
    unsigned rx, ry;
    bool follows_table; /* the instruction before may have put an address in rx */
    uint64_t address;   /* of the prefix, or of the jump whose slot this is */
};

/* `distance` is in halfwords. Zero outside the segment. */
static uint32_t half_at(const struct us_code *code, int distance)
{
    struct us_cursor cursor = us_cursor_over(code->bytes, code->arch->big_endian);
    us_cursor_seek(&cursor, (uint64_t)code->offset + (uint64_t)(2 * (int64_t)distance));
    return us_read_u16(&cursor);
}

/* Three bits name $16, $17 and $2 to $7. */
static unsigned short_register(uint32_t half, unsigned low)
{
    unsigned number = us_bits(half, low + 2, low);
    return number < 2 ? number + 16 : number;
}

static struct fields fields_of(uint32_t prefix, uint32_t half, uint64_t address)
{
    return (struct fields){half,  prefix, short_register(half, 8), short_register(half, 5),
                           false, address};
}

static int64_t extended(struct fields at)
{
    return us_sign_extend((at.prefix & 0x1f) << 11 | (at.prefix & 0x7e0) | (at.half & 0x1f), 16);
}

/* A prefix makes any constant signed and unscaled. */
static int64_t unsigned_constant(struct fields at, unsigned bits, unsigned scale)
{
    return at.prefix ? extended(at) : (int64_t)us_bits(at.half, bits - 1, 0) * scale;
}

static int64_t signed_constant(struct fields at, unsigned bits, unsigned scale)
{
    return at.prefix ? extended(at) : us_sign_extend(us_bits(at.half, bits - 1, 0), bits) * scale;
}

static uint64_t near_pc(struct fields at)
{
    return (at.address & ~UINT64_C(3)) + (uint64_t)unsigned_constant(at, 8, 4);
}

static void branch(struct fields at, unsigned bits, uint8_t condition, struct us_insn *insn)
{
    us_emit_flow(insn, US_FLOW_JUMP,
                 at.address + insn->length + (uint64_t)(2 * signed_constant(at, bits, 1)));
    insn->condition = condition;
}

/* From the top of the frame: ra, $30, $23 down to $18, $17, $16, then some of $7 to $4. */
static void save_or_restore(struct fields at, struct us_insn *insn)
{
    static const uint8_t order[] = {RA, 30, 23, 22, 21, 20, 19, 18, 17, 16};
    unsigned further = us_bits(at.prefix, 10, 8), eighths = (at.prefix & 0xf0) | (at.half & 0xf);
    uint32_t listed = us_bits(at.half, 6, 6) << RA | us_bits(at.half, 5, 5) << 16 |
                      us_bits(at.half, 4, 4) << 17 |
                      (further == 7 ? 1U << 30 | 0x3fU << 18 : ((1U << further) - 1) << 18);
    int64_t size = eighths || at.prefix ? 8 * eighths : 128, slot = size;
    bool saves = us_bits(at.half, 7, 7);
    if (saves)
        us_emit_add(insn, SP, SP, -size);
    for (size_t i = 0; i < sizeof order; i++)
        if (listed >> order[i] & 1)
            us_emit(insn, saves ? US_OP_STORE : US_OP_LOAD, order[i], SP, 4, slot -= 4);
    if (saves)
        return;
    us_emit_add(insn, SP, SP, size);
    for (unsigned reg = 4; reg < 8 && at.prefix & 0xf; reg++)
        us_emit_clobber(insn, reg);
}

/* The group that holds all that names SP, ra or a register beyond the eight. */
static bool decode_i8(struct fields at, struct us_insn *insn)
{
    switch (us_bits(at.half, 10, 8)) {
    case 0: /* bteqz, btnez */
    case 1:
        branch(at, 8, US_IF_UNKNOWN, insn);
        return true;
    case 2:
        us_emit_store(insn, RA, SP, unsigned_constant(at, 8, 4), 4);
        return true;
    case 3:
        us_emit_add(insn, SP, SP, signed_constant(at, 8, 8));
        return true;
    case 4:
        save_or_restore(at, insn);
        return true;
    case 5: /* the two parts of the register's number are swapped */
        us_emit_add(insn, us_mips_slot((at.half & 0x18) | us_bits(at.half, 7, 5)),
                    short_register(at.half, 0), 0);
        insn->padding = at.half == NOP && insn->length == 2;
        return !at.prefix;
    case 7:
        us_emit_add(insn, at.ry, us_mips_slot(at.half & 0x1f), 0);
        return !at.prefix;
    default:
        return false;
    }
}

static bool decode_two_registers(struct fields at, struct us_insn *insn)
{
    switch (at.half & 0x1f) {
    case 0x01: /* sdbbp, break */
    case 0x05:
        insn->flow = US_FLOW_TRAP;
        return true;
    case 0x02: /* slt, sltu, cmp */
    case 0x03:
    case 0x0a:
        us_emit_clobber(insn, T8);
        return true;
    case 0x04: /* shifts by a register */
    case 0x06:
    case 0x07:
        us_emit_clobber(insn, at.ry);
        return true;
    case 0x0b: /* neg */
        us_emit(insn, US_OP_SUB_REG, at.rx, US_REG_NONE, at.ry, 0);
        return true;
    case 0x0c ... 0x12: /* logic, mfhi, widening, mflo */
        us_emit_clobber(insn, at.rx);
        return true;
    case 0x18 ... 0x1b: /* products and quotients */
        return true;
    default:
        return false;
    }
}

static void decode_shift(struct fields at, struct us_insn *insn)
{
    if (at.prefix && (at.half & 0x1f) == 0) {
        us_mips_shift_left(insn, at.rx, at.ry, us_bits(at.prefix, 10, 6));
        return;
    }
    us_emit_clobber(insn, at.rx);
    if (at.prefix && us_bits(at.half, 4, 2)) /* MIPS16e2's bit fields and conditional moves */
        us_emit_clobber(insn, at.ry);
}

static bool decode_memory(struct fields at, struct us_insn *insn)
{
    unsigned opcode = at.half >> 11, size = (opcode & 3) + 1;
    switch (opcode) {
    case 0x10: /* lb, lh */
    case 0x11:
        us_emit(insn, US_OP_LOAD_SIGNED, at.ry, at.rx, size, unsigned_constant(at, 5, size));
        return true;
    case 0x13: /* lw, lbu, lhu */
    case 0x14:
    case 0x15:
        us_emit_load(insn, at.ry, at.rx, unsigned_constant(at, 5, size), size);
        return true;
    case 0x12:
        us_emit_load(insn, at.rx, SP, unsigned_constant(at, 8, 4), 4);
        return true;
    case LOAD_LITERAL:
        us_emit_load(insn, at.rx, US_REG_NONE, (int64_t)near_pc(at), 4);
        return true;
    case 0x1a:
        us_emit_store(insn, at.rx, SP, unsigned_constant(at, 8, 4), 4);
        return true;
    case 0x1b:
        us_emit_store(insn, at.ry, at.rx, unsigned_constant(at, 5, 4), 4);
        return true;
    default:
        return opcode == 0x18 || opcode == 0x19; /* sb, sh */
    }
}

/* MIPS16e2 gives new operations to the forms that have a prefix and leave the field of ry unused.
 */
static bool is_of_mips16e2(struct fields at)
{
    unsigned opcode = at.half >> 11;
    return at.prefix && us_bits(at.half, 7, 5) &&
           (opcode == 0x00 || opcode == 0x0d || opcode == 0x12 || opcode == 0x1a);
}

static bool decode_fields(struct fields at, struct us_insn *insn)
{
    if (is_of_mips16e2(at)) {
        us_emit_clobber(insn, at.rx);
        return true;
    }
    switch (at.half >> 11) {
    case 0x00:
        us_emit_add(insn, at.rx, SP, unsigned_constant(at, 8, 4));
        return true;
    case NEAR_PC:
        us_emit_constant(insn, at.rx, near_pc(at));
        return true;
    case 0x02:
        branch(at, 11, US_ALWAYS, insn);
        return true;
    case 0x04: /* beqz, bnez */
    case 0x05:
        branch(at, 8, US_IF_UNKNOWN, insn);
        return true;
    case 0x06:
        decode_shift(at, insn);
        return (at.half & 3) != 1;
    case 0x08: /* addiu, with a constant of 4 or 15 bits */
        us_emit_add(insn, at.ry, at.rx,
                    us_sign_extend((at.prefix & 0xf) << 11 | (at.prefix & 0x7f0) | (at.half & 0xf),
                                   at.prefix ? 15 : 4));
        return !us_bits(at.half, 4, 4);
    case 0x09:
        us_emit_add(insn, at.rx, at.rx, signed_constant(at, 8, 1));
        return true;
    case 0x0b: /* sltiu */
        us_emit(insn, US_OP_LIMIT, T8, US_REG_NONE, 0, unsigned_constant(at, 8, 1));
        us_emit_clobber(insn, T8);
        return true;
    case 0x0a: /* slti, cmpi */
    case 0x0e:
        us_emit_clobber(insn, T8);
        return true;
    case 0x0c:
        return decode_i8(at, insn);
    case 0x0d: /* li */
        us_emit_constant(insn, at.rx, (uint64_t)unsigned_constant(at, 8, 1) & 0xffff);
        return true;
    case 0x1c: /* addu, subu */
        if (at.follows_table && !(at.half & 2))
            us_emit(insn, US_OP_INDEX, short_register(at.half, 2), at.rx, 0, 0);
        else
            us_emit(insn, at.half & 2 ? US_OP_SUB_REG : US_OP_ADD_REG, short_register(at.half, 2),
                    at.rx, at.ry, 0);
        return at.half & 1 && !at.prefix;
    case TWO_REGISTERS:
        return !at.prefix && decode_two_registers(at, insn);
    default:
        return decode_memory(at, insn);
    }
}

enum { THROUGH_RA = 0x20, LINKS = 0x40, HAS_NO_SLOT = 0x80 };

static bool jumps_through_register(uint32_t half)
{
    return half >> 11 == TWO_REGISTERS && (half & 0x1f) == 0 &&
           (!(half & THROUGH_RA) || (half & 0x740) == 0);
}

static bool decode_slot(const struct us_code *code, struct us_insn *insn)
{
    uint32_t half = half_at(code, insn->length / 2);
    insn->length += 2;
    return decode_fields(fields_of(0, half, code->address), insn) && insn->flow == US_FLOW_NEXT;
}

static bool decode_jump(const struct us_code *code, uint32_t half, struct us_insn *insn)
{
    if (half >> 11 == JAL) {
        uint32_t index = (half & 0x1f) << 21 | us_bits(half, 9, 5) << 16 | half_at(code, 1);
        insn->length = 4;
        insn->switches_isa = us_bits(half, 10, 10);
        bool is_valid = decode_slot(code, insn);
        us_emit_flow(insn, US_FLOW_CALL, ((code->address + 4) & ~UINT64_C(0xfffffff)) | index << 2);
        return is_valid;
    }
    us_emit_add(insn, US_REG_TEMP, half & THROUGH_RA ? RA : short_register(half, 8), 0);
    bool is_valid = half & HAS_NO_SLOT || decode_slot(code, insn);
    enum us_flow flow = half & LINKS ? US_FLOW_CALL : US_FLOW_JUMP;
    us_emit_flow_to_reg(insn, half & THROUGH_RA ? US_FLOW_RETURN : flow, US_REG_TEMP);
    return is_valid;
}

bool us_mips16_decode(const struct us_code *code, struct us_insn *insn)
{
    uint32_t half = half_at(code, 0);
    struct fields at = half >> 11 == EXTEND ? fields_of(half, half_at(code, 1), code->address)
                                            : fields_of(0, half, code->address);
    at.follows_table = half_at(code, -1) >> 8 == (NEAR_PC << 3 | us_bits(at.half, 10, 8));
    insn->length = at.prefix ? 4 : 2;
    bool is_valid = half >> 11 == JAL || jumps_through_register(half)
                        ? decode_jump(code, half, insn)
                        : decode_fields(at, insn);
    return is_valid && code->bytes.size - code->offset >= insn->length;
}

bool us_mips16_follows_call(const struct us_code *code)
{
    uint32_t last = half_at(code, -1), before = half_at(code, -2);
    return half_at(code, -3) >> 11 == JAL ||
           (jumps_through_register(last) && (last & 0xe0) == (LINKS | HAS_NO_SLOT)) ||
           (jumps_through_register(before) && (before & 0xe0) == LINKS);
}

/* In a row of halfwords that each look like the first of two, every other one is. */
static bool is_second_half(const struct us_code *code, int distance)
{
    enum { LONGEST_ROW = 8 };
    int count = 0;
    for (; count < LONGEST_ROW; count++) {
        unsigned opcode = half_at(code, distance - count - 1) >> 11;
        if (opcode != EXTEND && opcode != JAL)
            break;
    }
    return count % 2;
}

bool us_mips16_starts_instruction(const struct us_code *code)
{
    return !is_second_half(code, 0);
}

/* Constants follow the function that loads them. */
bool us_mips16_is_data(const struct us_code *code)
{
    enum { REACH = 1024 /* halfwords */ };
    bool is_padding = code->address % 4 && half_at(code, 0) == NOP;
    uint64_t word = (code->address + (is_padding ? 2 : 0)) & ~UINT64_C(3);
    for (int back = 1; back <= REACH && 2 * (size_t)back <= code->offset; back++) {
        uint32_t half = half_at(code, -back);
        if (half >> 11 != LOAD_LITERAL)
            continue;
        uint32_t before = half_at(code, -back - 1);
        bool is_second = is_second_half(code, -back);
        if (is_second && before >> 11 == JAL)
            continue;
        int start = back + is_second;
        if (!is_second && half_at(code, -back - 2) >> 11 == JAL && !is_second_half(code, -back - 2))
            start += 2;
        else if (!is_second && jumps_through_register(before) && !(before & HAS_NO_SLOT))
            start++;
        uint64_t address = code->address - 2 * (uint64_t)start;
        if (near_pc(fields_of(is_second ? before : 0, half, address)) == word)
            return true;
    }
    return false;
}
