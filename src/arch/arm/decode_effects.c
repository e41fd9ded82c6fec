/* The effects of the operations that both instruction sets have. */
#include "arch/arm/decode.h"

static unsigned destination(struct us_arm_decoding *to, unsigned reg)
{
    if (reg != US_ARM_PC)
        return reg;
    us_emit_flow_to_reg(to->insn, US_FLOW_JUMP, US_REG_TEMP);
    return US_REG_TEMP;
}

static unsigned source(unsigned reg)
{
    return reg == US_ARM_PC ? US_REG_NONE : reg;
}

static uint64_t literal_at(struct us_arm_decoding *to, int64_t offset, unsigned size)
{
    to->literal_size = size;
    to->literal = (uint32_t)((to->pc & ~UINT64_C(3)) + (uint64_t)offset);
    return to->literal;
}

void us_arm_clobber(struct us_arm_decoding *to, unsigned reg)
{
    us_emit_clobber(to->insn, destination(to, reg));
}

void us_arm_add(struct us_arm_decoding *to, unsigned reg, unsigned base, int64_t value)
{
    us_emit_add(to->insn, destination(to, reg), source(base),
                base == US_ARM_PC ? value + (uint32_t)to->pc : value);
    if (reg == US_ARM_PC && base == US_ARM_LR)
        to->insn->flow = US_FLOW_RETURN;
}

void us_arm_add_constant(struct us_arm_decoding *to, unsigned reg, unsigned base, int64_t value)
{
    /* An address in the link register is that of code, for a call made with a jump. */
    if (base == US_ARM_PC)
        us_emit_constant(to->insn, destination(to, reg),
                         literal_at(to, value, reg == US_ARM_LR ? 0 : 4));
    else
        us_arm_add(to, reg, base, value);
}

void us_arm_add_register(struct us_arm_decoding *to, unsigned reg, unsigned base, unsigned index,
                         unsigned shift, bool subtract)
{
    if (base != US_ARM_PC && index != US_ARM_PC)
        us_emit(to->insn, subtract ? US_OP_SUB_REG : US_OP_ADD_REG, destination(to, reg), base,
                index, shift);
    else if (subtract || base == index)
        us_arm_clobber(to, reg);
    else if (shift != 0)
        us_emit(to->insn, US_OP_INDEX, destination(to, reg), US_REG_NONE, 0, (uint32_t)to->pc);
    else
        us_emit_add(to->insn, destination(to, reg), base == US_ARM_PC ? index : base,
                    (uint32_t)to->pc);
}

void us_arm_move_top(struct us_arm_decoding *to, unsigned reg, uint32_t half)
{
    reg = destination(to, reg);
    us_emit(to->insn, US_OP_AND, reg, reg, 0, 0xffff);
    us_emit(to->insn, US_OP_OR, reg, reg, 0, half << 16);
}

static void move_word(struct us_arm_decoding *to, bool load, unsigned reg, unsigned base,
                      int64_t offset)
{
    if (load)
        us_emit_load(to->insn, destination(to, reg), base, offset, 4);
    else
        us_emit_store(to->insn, source(reg), base, offset, 4);
}

/* Loads may overwrite their base, so they go by a copy of it. The PC comes last, and takes the
 * copy's place. */
static unsigned safe_base(struct us_arm_decoding *to, unsigned base)
{
    us_emit_add(to->insn, US_REG_TEMP, base, 0);
    return US_REG_TEMP;
}

void us_arm_transfer(struct us_arm_decoding *to, struct us_arm_transfer transfer)
{
    unsigned base = transfer.base;
    int64_t offset = transfer.before ? transfer.offset : 0;
    if (base == US_ARM_PC) {
        offset =
            (int64_t)literal_at(to, offset, transfer.second == US_REG_NONE ? transfer.size : 8);
        base = US_REG_NONE;
    } else if (transfer.load && transfer.second != US_REG_NONE) {
        base = safe_base(to, base);
    }

    if (transfer.size == 4)
        move_word(to, transfer.load, transfer.reg, base, offset);
    else if (transfer.load && transfer.reg != US_ARM_PC) /* else a preload */
        us_arm_clobber(to, transfer.reg);
    if (transfer.second != US_REG_NONE)
        move_word(to, transfer.load, transfer.second, base, offset + 4);
    if (transfer.write_back && transfer.base != US_ARM_PC)
        us_emit_add(to->insn, transfer.base, transfer.base, transfer.offset);
    if (to->insn->flow == US_FLOW_JUMP && transfer.base == US_ARM_SP && transfer.write_back)
        to->insn->flow = US_FLOW_RETURN;
}

void us_arm_load_indexed(struct us_arm_decoding *to, unsigned reg, unsigned base, unsigned index,
                         unsigned shift)
{
    us_arm_add_register(to, US_REG_TEMP, base, index, shift, false);
    move_word(to, true, reg, US_REG_TEMP, 0);
}

bool us_arm_transfer_many(struct us_arm_decoding *to, uint32_t word)
{
    unsigned base = us_bits(word, 19, 16);
    uint32_t registers = us_bits(word, 15, 0);
    bool load = us_bit(word, 20);
    bool upwards = us_bit(word, 23);
    if (base == US_ARM_PC || registers == 0 || us_bit(word, 22))
        return false;
    int64_t size = 4 * __builtin_popcount(registers);
    int64_t offset = (upwards ? 0 : -size) + (us_bit(word, 24) == upwards ? 4 : 0);
    unsigned from = safe_base(to, base);
    if (us_bit(word, 21))
        us_emit_add(to->insn, base, base, upwards ? size : -size);
    for (unsigned reg = 0; reg <= US_ARM_PC; reg++) {
        if (!us_bit(registers, reg))
            continue;
        move_word(to, load, reg, from, offset);
        offset += 4;
    }
    if (to->insn->flow == US_FLOW_JUMP && (base == US_ARM_SP || us_bit(registers, US_ARM_SP)))
        to->insn->flow = US_FLOW_RETURN;
    return true;
}

void us_arm_branch_exchange(struct us_arm_decoding *to, unsigned reg, bool link)
{
    us_arm_add(to, US_ARM_PC, reg, 0);
    if (link)
        to->insn->flow = US_FLOW_CALL;
}

void us_arm_branch(struct us_arm_decoding *to, enum us_flow flow, uint32_t offset, unsigned bits)
{
    us_emit_flow(to->insn, flow, (uint32_t)(to->pc + (uint64_t)us_sign_extend(offset, bits)));
}

void us_arm_system_call(struct us_arm_decoding *to)
{
    to->insn->flow = US_FLOW_SYSCALL;
    us_arm_clobber(to, 0);
}

/* VLDR, VSTR, VLDM, VSTM, VPUSH and VPOP. */
static void transfer_floats(struct us_arm_decoding *to, uint32_t word)
{
    unsigned base = us_bits(word, 19, 16);
    int64_t offset = (us_bit(word, 23) ? 4 : -4) * (int64_t)us_bits(word, 7, 0);
    if (base == US_ARM_PC)
        literal_at(to, offset, us_bit(word, 8) ? 8 : 4);
    else if (us_bit(word, 21))
        us_emit_add(to->insn, base, base, offset);
}

bool us_arm_coprocessor(struct us_arm_decoding *to, uint32_t word)
{
    unsigned reg = us_bits(word, 15, 12);
    bool to_core = us_bit(word, 20);
    if (us_bits(word, 27, 21) == 0x62) { /* two core registers at once */
        if (to_core) {
            us_arm_clobber(to, reg);
            us_arm_clobber(to, us_bits(word, 19, 16));
        }
    } else if (us_bits(word, 27, 25) == 6) {
        transfer_floats(to, word);
    } else if (us_bit(word, 4) && to_core) {
        if (reg == US_ARM_PC)
            to->insn->sets_flags = true;
        else
            us_arm_clobber(to, reg);
    }
    /* Floating point, ARMv8's vector additions, and the system's; iWMMXt has 0 and 1. */
    unsigned coprocessor = us_bits(word, 11, 8);
    return (coprocessor >= 8 || coprocessor <= 1) && to->insn->flow == US_FLOW_NEXT;
}

void us_arm_vector_transfer(struct us_arm_decoding *to, uint32_t word)
{
    if (us_bits(word, 3, 0) != US_ARM_PC)
        us_arm_clobber(to, us_bits(word, 19, 16));
}
