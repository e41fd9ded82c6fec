/* The instructions of MIPS32 and MIPS64, that go on to the next. Encodings that some vendor has
 * given to branches are refused, so that no path runs through one. */
#include "arch/mips/decode.h"

enum { AT = 1, V0 = 2, V1 = 3, A3 = 7, T7 = 15, T8 = 24, T9 = 25 };

/* An instruction, with its register fields as slots. */
struct fields {
    uint32_t word;
    unsigned rs, rt, rd;
    bool wide; /* in a 64-bit task */
    uint8_t extensions;
};

/* A shifted constant may be the size of a large frame. Short shifts may scale an index, which had
 * better stay unknown. */
void us_mips_shift_left(struct us_insn *insn, unsigned reg, unsigned source, unsigned amount)
{
    if (amount < 4 || reg == US_REG_NONE) {
        us_emit_clobber(insn, reg);
        return;
    }
    us_emit(insn, US_OP_SUB_REG, reg, US_REG_NONE, source, amount);
    us_emit(insn, US_OP_SUB_REG, reg, US_REG_NONE, reg, 0);
}

static void add_registers(struct fields at, bool is_whole, struct us_insn *insn)
{
    if (at.rs == US_REG_NONE || at.rt == US_REG_NONE)
        us_emit_add(insn, at.rd, at.rt == US_REG_NONE ? at.rs : at.rt, 0);
    else if (is_whole)
        us_emit(insn, US_OP_ADD_REG, at.rd, at.rs, at.rt, 0);
    else
        us_emit_clobber(insn, at.rd);
}

static void system_call(struct us_insn *insn)
{
    insn->flow = US_FLOW_SYSCALL;
    for (unsigned reg = AT; reg <= T9; reg++)
        if (reg <= V1 || (reg >= A3 && reg <= T7) || reg >= T8)
            us_emit_clobber(insn, reg);
}

static bool decode_special(struct fields at, struct us_insn *insn)
{
    unsigned function = at.word & 63;
    switch (function) {
    case 0x00: /* sll */
        us_emit_clobber(insn, at.rd);
        return at.rs == US_REG_NONE;
    case 0x05: /* lsa, dlsa */
    case 0x15:
        us_emit(insn, US_OP_ADD_REG, at.rd, at.rt, at.rs, us_bits(at.word, 7, 6) + 1);
        return true;
    case 0x08: /* jr, jalr */
    case 0x09:
        return false;
    case 0x0c:
        system_call(insn);
        return true;
    case 0x0d: /* break */
        insn->flow = US_FLOW_TRAP;
        return true;
    case 0x0f:          /* sync */
    case 0x13:          /* mtlo */
    case 0x30 ... 0x33: /* conditional traps */
    case 0x36:
        return true;
    case 0x34: /* teq */
        if (at.rs == at.rt)
            insn->flow = US_FLOW_TRAP;
        return true;
    case 0x20: /* add, addu, dadd, daddu */
    case 0x21:
    case 0x2c:
    case 0x2d:
        add_registers(at, at.wide == (function >= 0x2c), insn);
        return at.wide || function < 0x2c;
    case 0x22: /* sub, subu, dsub, dsubu */
    case 0x23:
    case 0x2e:
    case 0x2f:
        us_emit(insn, US_OP_SUB_REG, at.rd, at.rs, at.rt, 0);
        return at.wide || function < 0x2e;
    case 0x25: /* or, which is how to move */
        add_registers(at, false, insn);
        return true;
    case 0x38: /* dsll */
        us_mips_shift_left(insn, at.rd, at.rt, us_bits(at.word, 10, 6));
        return at.wide;
    default:
        us_emit_clobber(insn, at.rd);
        return true;
    }
}

/* Bit fields, byte swaps, rdhwr, and the DSP extension. */
static void decode_special3(struct fields at, struct us_insn *insn)
{
    unsigned function = at.word & 63;
    bool to_rt = function < 8 || function == 0x3b;
    /* ll and sc of release 6, then the DSP's insv, append and extr */
    to_rt |= function == 0x26 || function == 0x27 || function == 0x36 || function == 0x37;
    to_rt |= function == 0x0c || function == 0x31 || function == 0x38;
    us_emit_clobber(insn, to_rt ? at.rt : at.rd);
}

/* Of MSA's instructions, copy_s, copy_u and cfcmsa have an integer result. */
static void decode_vector(uint32_t word, struct us_insn *insn)
{
    unsigned operation = us_bits(word, 25, 22);
    if ((word & 63) == 0x19 &&
        (operation == 3 || (operation == 2 && us_bits(word, 21, 16) != 0x3e) ||
         us_bits(word, 25, 16) == 0x7e))
        us_emit_clobber(insn, us_mips_slot(us_bits(word, 10, 6)));
}

static bool decode_memory(struct fields at, int64_t offset, struct us_insn *insn)
{
    unsigned opcode = at.word >> 26;
    unsigned size = (opcode & 3) + 1;
    switch (opcode) {
    case 0x20: /* lb, lh, lw */
    case 0x21:
    case 0x23:
        us_emit(insn, size == 4 && !at.wide ? US_OP_LOAD : US_OP_LOAD_SIGNED, at.rt, at.rs, size,
                offset);
        return true;
    case 0x24: /* lbu, lhu, lwu */
    case 0x25:
    case 0x27:
        us_emit_load(insn, at.rt, at.rs, offset, size);
        return true;
    case 0x37: /* ld */
        us_emit_load(insn, at.rt, at.rs, offset, 8);
        return at.wide;
    case 0x2b: /* sw */
        us_emit_store(insn, at.rt, at.rs, offset, 4);
        return true;
    case 0x3f: /* sd */
        us_emit_store(insn, at.rt, at.rs, offset, 8);
        return at.wide;
    case 0x22: /* lwl, lwr, ll, lld, sc, scd */
    case 0x26:
    case 0x30:
    case 0x34:
    case 0x38:
    case 0x3c:
        us_emit_clobber(insn, at.rt);
        return true;
    case 0x3b: /* relative to the PC */
        us_emit_clobber(insn, at.rs);
        return at.extensions & US_MIPS_RELEASE_6;
    case 0x32: /* coprocessor 2, or branches */
    case 0x36:
    case 0x3a:
    case 0x3e:
        return false;
    default: /* partial stores, floating point, prefetches */
        return true;
    }
}

bool us_mips_decode_data(const struct us_code *code, uint32_t word, struct us_insn *insn)
{
    unsigned opcode = word >> 26, rs = us_bits(word, 25, 21), rt = us_bits(word, 20, 16);
    struct fields at = {word,
                        us_mips_slot(rs),
                        us_mips_slot(rt),
                        us_mips_slot(us_bits(word, 15, 11)),
                        code->arch->word_size == 8,
                        code->extensions};
    int64_t immediate = us_sign_extend(word & 0xffff, 16);
    switch (opcode) {
    case 0x00:
        return decode_special(at, insn);
    case 0x01: /* dahi and dati; traps on a constant, synci */
        if (rt == 6 || rt == 30)
            us_emit_clobber(insn, at.rs);
        return rt == 6 || (rt >= 8 && rt <= 14) || rt >= 30;
    case 0x08: /* addi, daddi */
    case 0x18:
        us_emit_add(insn, at.rt, at.rs, immediate);
        return !(at.extensions & US_MIPS_RELEASE_6);
    case 0x09: /* addiu, which 64-bit code applies to constants and never to addresses */
    case 0x19: /* daddiu */
        us_emit_add(insn, at.rt, at.rs, immediate);
        return at.wide || opcode == 0x09;
    case 0x0b: /* sltiu */
        us_emit(insn, US_OP_LIMIT, at.rt, US_REG_NONE, 0, immediate);
        us_emit_clobber(insn, at.rt);
        return true;
    case 0x0a: /* slti, andi, xori, ldl, ldr */
    case 0x0c:
    case 0x0e:
    case 0x1a:
    case 0x1b:
        us_emit_clobber(insn, at.rt);
        return true;
    case 0x0d:
        us_emit(insn, US_OP_OR, at.rt, at.rs, 0, word & 0xffff);
        return true;
    case 0x0f: /* lui, aui, daui */
    case 0x1d:
        us_emit_add(insn, at.rt, at.rs, immediate * 65536);
        return opcode == 0x0f || at.extensions & US_MIPS_RELEASE_6;
    case 0x11: /* floating point: mfc1, dmfc1, cfc1 and mfhc1 come first, branches from 8 */
        if (rs < 4)
            us_emit_clobber(insn, at.rt);
        return rs < 8 || (rs >= 16 && rs < 24);
    case 0x13:
        return true;
    case 0x1c: /* mul, clz and the like; Octeon's bit fields and comparisons write rt */
        us_emit_clobber(insn, (word & 0x36) == 0x32 || (word & 0x3e) == 0x2e ? at.rt : at.rd);
        return true;
    case 0x1e:
        decode_vector(word, insn);
        return true;
    case 0x1f:
        decode_special3(at, insn);
        return true;
    default:
        return opcode >= 0x20 && decode_memory(at, immediate, insn);
    }
}
