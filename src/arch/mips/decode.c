/* MIPS branches. The instruction after each, in its delay slot, runs before control moves, and the
 * engine need not know it:
 *
 * - A jump, call or return is decoded together with its slot, as one instruction of eight bytes.
 * - A conditional branch changes places with its slot. The slot's effects come at the branch's
 *   address, and the choice at the slot's, which the decoder's state marks.
 * - A "likely" branch runs its slot only if taken. It skips the slot, or else the slot jumps.
 * - The "compact" branches of release 6 have no slot.
 *
 * No sample has its PC in a slot: the CPU reports an interrupt there at the branch. */
#include "arch/mips/decode.h"

enum { ZERO = 0, T7 = 15, S2 = 18, T9 = 25, RA = 31 };
enum { JALX = 0x1d };
enum state { PLAIN, IN_SLOT };

struct branch {
    enum { NO_BRANCH, ALWAYS, CONDITIONAL, LIKELY } kind; /* of those with a slot */
    enum us_flow flow;
    unsigned target_reg; /* US_REG_NONE if there is a `target` */
    unsigned link;       /* a register that gets the return address although this is no call */
    uint64_t target;
    bool to_resolver;
};

/* `distance` is in instructions. Zero, a no-op, outside the segment. */
static uint32_t word_at(const struct us_code *code, int distance)
{
    struct us_cursor cursor = us_cursor_over(code->bytes, code->arch->big_endian);
    us_cursor_seek(&cursor, (uint64_t)code->offset + (uint64_t)(4 * (int64_t)distance));
    return us_read_u32(&cursor);
}

/* Whether one of the `count` instructions before `distance` moves ra to `reg`. */
static bool has_copied_link(const struct us_code *code, int distance, int count, unsigned reg)
{
    for (int before = distance - count; before < distance; before++) {
        uint32_t word = word_at(code, before) ^ (RA << 21 | reg << 11);
        if (word == 0x25 || word == 0x21 || word == 0x2d) /* or, addu, daddu */
            return true;
    }
    return false;
}

/* A stub moves ra to t7 and links to the resolver, which returns to t7 and never to the stub. */
static bool enters_resolver(const struct us_code *code, int distance)
{
    return has_copied_link(code, distance, 2, T7);
}

/* The stubs that pass floating-point values for MIPS16 keep their return address in s2. */
static bool is_return(const struct us_code *code, int distance, unsigned reg)
{
    enum { LONGEST_STUB = 16 };
    return reg == RA || (reg == S2 && has_copied_link(code, distance, LONGEST_STUB, S2));
}

static struct branch through_register(const struct us_code *code, int distance, uint32_t word)
{
    unsigned rs = us_bits(word, 25, 21), rd = word & 1 ? us_bits(word, 15, 11) : ZERO;
    struct branch branch = {ALWAYS, US_FLOW_JUMP, rs, US_REG_NONE, 0, false};
    if (rd == ZERO && is_return(code, distance, rs))
        branch.flow = US_FLOW_RETURN;
    else if (rd != RA)
        branch.link = us_mips_slot(rd);
    else if (rs == T9 && enters_resolver(code, distance))
        branch.to_resolver = true;
    else
        branch.flow = US_FLOW_CALL;
    return branch;
}

/* The branches that compare one register with zero, and may link. */
static struct branch against_zero(struct branch branch, uint32_t word, uint64_t address)
{
    enum { IF_NOT_NEGATIVE = 1, IS_LIKELY = 2, LINKS = 16, BPOSGE32 = 28 };
    unsigned form = us_bits(word, 20, 16);
    if (form == BPOSGE32)
        return branch;
    if (form & ~(unsigned)(IF_NOT_NEGATIVE | IS_LIKELY | LINKS))
        return (struct branch){.kind = NO_BRANCH};
    bool is_settled = us_bits(word, 25, 21) == ZERO;
    branch.kind = form & IS_LIKELY ? LIKELY : is_settled ? ALWAYS : CONDITIONAL;
    if (branch.kind == ALWAYS && !(form & IF_NOT_NEGATIVE))
        branch.target = address + 8;
    if (form & LINKS && branch.target == address + 8) { /* it only wants to know where it is */
        branch.flow = US_FLOW_NEXT;
        branch.link = RA;
    } else if (form & LINKS) {
        branch.flow = US_FLOW_CALL;
    }
    return branch;
}

static struct branch branch_at(const struct us_code *code, int distance)
{
    uint32_t word = word_at(code, distance);
    uint64_t address = code->address + (uint64_t)(4 * (int64_t)distance);
    unsigned opcode = word >> 26, rs = us_bits(word, 25, 21), rt = us_bits(word, 20, 16);
    struct branch branch = {CONDITIONAL,
                            US_FLOW_JUMP,
                            US_REG_NONE,
                            US_REG_NONE,
                            address + 4 + (uint64_t)(4 * us_sign_extend(word & 0xffff, 16)),
                            false};
    bool is_release_6 = code->extensions & US_MIPS_RELEASE_6;
    switch (opcode) {
    case 0x00:
        if ((word & 0x3e) == 0x08 && rt == ZERO && rs != ZERO) /* jr, jalr */
            return through_register(code, distance, word);
        break;
    case 0x01:
        return against_zero(branch, word, address);
    case 0x02: /* j, jal, jalx */
    case 0x03:
    case JALX:
        if (opcode == JALX && is_release_6)
            break;
        return (struct branch){ALWAYS,
                               opcode == 0x02 ? US_FLOW_JUMP : US_FLOW_CALL,
                               US_REG_NONE,
                               US_REG_NONE,
                               ((address + 4) & ~UINT64_C(0xfffffff)) | us_bits(word, 25, 0) << 2,
                               false};
    case 0x32: /* on one bit */
    case 0x36:
    case 0x3a:
    case 0x3e:
        if (!(code->extensions & US_MIPS_OCTEON))
            break;
        return branch;
    case 0x04 ... 0x07: /* beq, bne, blez, bgtz, and their likely forms */
    case 0x14 ... 0x17:
        if (opcode & 2 && rt != ZERO)
            break;
        branch.kind = opcode == 0x04 && rs == rt ? ALWAYS : opcode >= 0x14 ? LIKELY : CONDITIONAL;
        return branch;
    case 0x11: /* on a floating-point condition, or on a vector */
        if (rs < 8 || (rs >= 16 && rs < 24))
            break;
        branch.kind = rs == 8 && rt & 2 ? LIKELY : CONDITIONAL;
        return branch;
    default:
        break;
    }
    return (struct branch){.kind = NO_BRANCH};
}

static bool decode_slot_and_jump(const struct us_code *code, int slot, struct branch branch,
                                 struct us_insn *insn)
{
    if (branch.target_reg < US_REG_COUNT)
        us_emit_add(insn, US_REG_TEMP, branch.target_reg, 0);
    if (branch.to_resolver)
        us_emit_add(insn, RA, T7, 0);
    us_emit_constant(insn, branch.link, code->address + insn->length);
    if (!us_mips_decode_data(code, word_at(code, slot), insn))
        return false;
    if (insn->flow == US_FLOW_TRAP)
        return true;
    insn->switches_isa = word_at(code, slot - 1) >> 26 == JALX;
    if (branch.target_reg == US_REG_NONE)
        us_emit_flow(insn, branch.flow, branch.target);
    else
        us_emit_flow_to_reg(insn, branch.flow, US_REG_TEMP);
    return true;
}

static bool decode_in_slot(const struct us_code *code, struct us_insn *insn)
{
    struct branch branch = branch_at(code, -1);
    if (branch.kind == LIKELY)
        return decode_slot_and_jump(code, 0, branch, insn);
    us_emit_constant(insn, branch.link, code->address + 4);
    us_emit_flow(insn, branch.flow, branch.target);
    insn->condition = US_IF_UNKNOWN;
    return branch.kind == CONDITIONAL;
}

static void jump_without_slot(const struct us_code *code, int distance, bool links,
                              struct us_insn *insn)
{
    uint32_t word = word_at(code, distance);
    unsigned rt = us_bits(word, 20, 16);
    enum us_flow flow = rt == RA ? US_FLOW_RETURN : US_FLOW_JUMP;
    us_emit_add(insn, US_REG_TEMP, us_mips_slot(rt), us_sign_extend(word & 0xffff, 16));
    if (links && rt == T9 && enters_resolver(code, distance))
        us_emit_add(insn, RA, T7, 0);
    else if (links)
        flow = US_FLOW_CALL;
    us_emit_flow_to_reg(insn, flow, US_REG_TEMP);
}

/* False if the word is no branch of release 6 without a slot. */
static bool decode_without_slot(const struct us_code *code, int distance, struct us_insn *insn)
{
    uint32_t word = word_at(code, distance);
    unsigned opcode = word >> 26, rs = us_bits(word, 25, 21), rt = us_bits(word, 20, 16), bits = 16;
    bool links = false;
    if (!(code->extensions & US_MIPS_RELEASE_6))
        return false;
    if (opcode == 0x32 || opcode == 0x3a) { /* bc, balc */
        bits = 26;
        links = opcode == 0x3a;
    } else if ((opcode == 0x36 || opcode == 0x3e) && rs == ZERO) { /* jic, jialc */
        jump_without_slot(code, distance, opcode == 0x3e, insn);
        return true;
    } else if (opcode == 0x36 || opcode == 0x3e) { /* beqzc, bnezc */
        bits = 21;
    } else if (opcode == 0x08 || opcode == 0x18) {
        links = rs == ZERO && rt != ZERO;
    } else if ((opcode & ~0x11U) == 0x06 && rt != ZERO) {
        links = opcode < 0x10 && (rs == ZERO || rs == rt);
    } else {
        return false;
    }
    uint64_t next = code->address + (uint64_t)(4 * ((int64_t)distance + 1));
    uint64_t target = next + (uint64_t)(4 * us_sign_extend(us_bits(word, bits - 1, 0), bits));
    insn->condition = bits == 26 ? US_ALWAYS : US_IF_UNKNOWN;
    if (links && target == next) /* it only wants to know where it is */
        us_emit_constant(insn, RA, next);
    else
        us_emit_flow(insn, links ? US_FLOW_CALL : US_FLOW_JUMP, target);
    return true;
}

/* microMIPS shares the mark of compact code with MIPS16, and is not read. */
static bool is_mips16(const struct us_code *code)
{
    return code->compact && !(code->extensions & US_MIPS_MICROMIPS);
}

static bool decode(const struct us_code *code, struct us_insn *insn)
{
    if (code->compact)
        return is_mips16(code) && us_mips16_decode(code, insn);
    size_t left = code->bytes.size - code->offset;
    insn->length = 4;
    if (left < 4)
        return false;
    if (code->state == IN_SLOT)
        return decode_in_slot(code, insn);
    struct branch branch = branch_at(code, 0);
    if (branch.kind == NO_BRANCH) {
        uint32_t word = word_at(code, 0);
        insn->padding = word == 0;
        return decode_without_slot(code, 0, insn) || us_mips_decode_data(code, word, insn);
    }
    if (left < 8)
        return false;
    if (branch.kind == ALWAYS) {
        insn->length = 8;
        return decode_slot_and_jump(code, 1, branch, insn);
    }
    insn->next_state = IN_SLOT;
    if (branch.kind == CONDITIONAL)
        return us_mips_decode_data(code, word_at(code, 1), insn);
    us_emit_flow(insn, US_FLOW_JUMP, code->address + 8);
    insn->condition = US_IF_UNKNOWN;
    return true;
}

static bool follows_call(const struct us_code *code)
{
    if (code->compact)
        return is_mips16(code) && us_mips16_follows_call(code);
    struct us_insn last;
    us_insn_reset(&last, code->arch);
    if (decode_without_slot(code, -1, &last))
        return last.flow == US_FLOW_CALL;
    struct branch branch = branch_at(code, -2);
    return branch.kind != NO_BRANCH && branch.flow == US_FLOW_CALL;
}

static bool starts_instruction(const struct us_code *code)
{
    return code->compact ? us_mips16_starts_instruction(code)
                         : branch_at(code, -1).kind == NO_BRANCH;
}

static bool is_data(const struct us_code *code)
{
    return is_mips16(code) && us_mips16_is_data(code);
}

/* Every address of compact code has bit 0 set, a sampled PC too. */
static bool looks_compact(const struct us_code *code)
{
    (void)code;
    return false;
}

static uint8_t extensions_of(uint32_t elf_flags, struct us_bytes attributes)
{
    enum { FIRST_RELEASE_6 = 9, OCTEON = 0x8b, OCTEON_2 = 0x8d, OCTEON_3, MICROMIPS_BIT = 25 };
    unsigned machine = us_bits(elf_flags, 23, 16);
    (void)attributes;
    return (elf_flags >> 28 >= FIRST_RELEASE_6 ? US_MIPS_RELEASE_6 : 0) |
           (machine == OCTEON || machine == OCTEON_2 || machine == OCTEON_3 ? US_MIPS_OCTEON : 0) |
           (elf_flags >> MICROMIPS_BIT & 1 ? US_MIPS_MICROMIPS : 0);
}

#define MIPS                                                                                       \
    .alignment = 4, .stack_alignment = 8, .decode = decode, .follows_call = follows_call,          \
    .extensions_of = extensions_of, .starts_instruction = starts_instruction

const struct us_decoder us_mips64_decoder = {MIPS, .global_pointer = 28};
const struct us_decoder us_mips32_decoder = {MIPS, .looks_compact = looks_compact, .primary_fp = 30,
                                             .compact_fp = 17, .is_data = is_data};
