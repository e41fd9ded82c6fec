/* MIPS branches. The instruction after each, in its delay slot, runs before control moves, and the
 * engine need not know it:
 *
 * - A jump, call or return is decoded together with its slot, as one instruction of eight bytes.
 * - A conditional branch changes places with its slot. The slot's effects come at the branch's
 *   address, and the choice at the slot's, which the decoder's state marks.
 * - A "likely" branch runs its slot only if taken. It skips the slot, or else the slot jumps.
 *
 * No sample has its PC in a slot: the CPU reports an interrupt there at the branch. */
#include "arch/mips/decode.h"

enum { ZERO = 0, T7 = 15, T9 = 25, RA = 31 };
enum state { PLAIN, IN_SLOT };

struct branch {
    enum { NO_BRANCH, ALWAYS, CONDITIONAL, LIKELY } kind;
    enum us_flow flow;
    unsigned target_reg; /* US_REG_NONE if there is a `target`, US_REG_TEMP if neither is of use */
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

/* A stub moves ra to t7 and links to the resolver, which returns to t7 and never to the stub. */
static bool enters_resolver(const struct us_code *code, int distance)
{
    for (int before = distance - 2; before < distance; before++) {
        uint32_t word = word_at(code, before);
        if (word == 0x03e07825 || word == 0x03e07821 || word == 0x03e0782d) /* or, addu, daddu */
            return true;
    }
    return false;
}

static struct branch through_register(const struct us_code *code, int distance, uint32_t word)
{
    unsigned rs = us_bits(word, 25, 21), rd = word & 1 ? us_bits(word, 15, 11) : ZERO;
    struct branch branch = {ALWAYS, US_FLOW_JUMP, rs, US_REG_NONE, 0, false};
    if (rd == ZERO && rs == RA)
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
    switch (opcode) {
    case 0x00:
        if ((word & 0x3e) == 0x08 && rt == ZERO && rs != ZERO) /* jr, jalr */
            return through_register(code, distance, word);
        break;
    case 0x01:
        return against_zero(branch, word, address);
    case 0x02: /* j, jal */
    case 0x03:
        return (struct branch){ALWAYS,
                               opcode == 0x02 ? US_FLOW_JUMP : US_FLOW_CALL,
                               US_REG_NONE,
                               US_REG_NONE,
                               ((address + 4) & ~UINT64_C(0xfffffff)) | us_bits(word, 25, 0) << 2,
                               false};
    case 0x1d: /* jalx, to a compressed instruction set that we do not read */
        return (struct branch){ALWAYS, US_FLOW_CALL, US_REG_TEMP, US_REG_NONE, 0, false};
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
    if (!us_mips_decode_data(code->arch, word_at(code, slot), insn))
        return false;
    if (insn->flow == US_FLOW_TRAP)
        return true;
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

static bool decode(const struct us_code *code, struct us_insn *insn)
{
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
        return us_mips_decode_data(code->arch, word, insn);
    }
    if (left < 8)
        return false;
    if (branch.kind == ALWAYS) {
        insn->length = 8;
        return decode_slot_and_jump(code, 1, branch, insn);
    }
    insn->next_state = IN_SLOT;
    if (branch.kind == CONDITIONAL)
        return us_mips_decode_data(code->arch, word_at(code, 1), insn);
    us_emit_flow(insn, US_FLOW_JUMP, code->address + 8);
    insn->condition = US_IF_UNKNOWN;
    return true;
}

static bool follows_call(const struct us_code *code)
{
    struct branch branch = branch_at(code, -2);
    return branch.kind != NO_BRANCH && branch.flow == US_FLOW_CALL;
}

static bool starts_instruction(const struct us_code *code)
{
    return branch_at(code, -1).kind == NO_BRANCH;
}

const struct us_decoder us_mips_decoder = {
    .alignment = 4,
    .stack_alignment = 8,
    .decode = decode,
    .follows_call = follows_call,
    .starts_instruction = starts_instruction,
};
