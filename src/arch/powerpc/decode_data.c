/* Power ISA arithmetic, loads and stores. */
#include "arch/powerpc/decode.h"

struct access {
    uint8_t op;   /* enum us_op */
    uint8_t size; /* zero when no general register is transferred */
    bool update;
};

/* The loads and stores from lwz to stfdu, which their indexed forms number alike. */
static struct access classic_access(unsigned opcode)
{
    static const struct access accesses[12] = {
        {US_OP_LOAD, 4, false},  {US_OP_LOAD, 1, false}, {US_OP_STORE, 4, false},
        {US_OP_STORE, 1, false}, {US_OP_LOAD, 2, false}, {US_OP_LOAD_SIGNED, 2, false},
        {US_OP_STORE, 2, false}};
    struct access access = accesses[(opcode - PPC_LWZ) / 2];
    access.update = opcode & 1;
    return access;
}

static bool emit_access(struct us_insn *insn, struct access access, uint32_t word, unsigned base,
                        int64_t offset)
{
    if (access.size)
        us_emit(insn, access.op, ppc_rt(word), base, access.size, offset);
    if (access.update)
        us_emit_add(insn, ppc_ra(word), base, offset);
    return !access.update || ppc_ra(word) != 0;
}

static bool emit_indexed(struct us_insn *insn, struct access access, uint32_t word)
{
    us_emit(insn, US_OP_ADD_REG, US_REG_TEMP, ppc_base(word), ppc_rb(word), 0);
    return emit_access(insn, access, word, US_REG_TEMP, 0);
}

static bool clobber(struct us_insn *insn, unsigned reg)
{
    us_emit_clobber(insn, reg);
    return true;
}

static bool clobber_pair(struct us_insn *insn, unsigned reg)
{
    us_emit_clobber(insn, reg);
    return clobber(insn, reg | 1);
}

static bool decode_multiple(uint32_t word, enum us_op op, struct us_insn *insn)
{
    for (unsigned reg = ppc_rt(word); reg < 32; reg++)
        us_emit(insn, op, reg, ppc_base(word), 4,
                (int16_t)word + (int64_t)(reg - ppc_rt(word)) * 4);
    return op == US_OP_STORE || ppc_ra(word) < ppc_rt(word);
}

static bool decode_doubleword(uint32_t word, enum us_op op, struct us_insn *insn)
{
    unsigned kind = word & 3;
    struct access access = {(uint8_t)op, 8, kind == 1};
    if (kind == 2) /* lwa, stq */
        access = (struct access){US_OP_LOAD_SIGNED, op == US_OP_LOAD ? 4 : 0, false};
    return kind != 3 && emit_access(insn, access, word, ppc_base(word), (int16_t)(word & ~3U));
}

/* A rotation is a shift when the mask drops the bits that came round. */
static bool emit_rotate(uint32_t word, unsigned shift, uint64_t mask, struct us_insn *insn)
{
    unsigned source = ppc_rt(word);
    if (mask & ((UINT64_C(1) << shift) - 1))
        return clobber(insn, ppc_ra(word));
    if (shift) {
        us_emit(insn, US_OP_ADD_REG, US_REG_TEMP, US_REG_NONE, source, shift);
        source = US_REG_TEMP;
    }
    us_emit(insn, US_OP_AND, ppc_ra(word), source, 0, (int64_t)mask);
    return true;
}

static bool decode_rotate_word(const struct us_arch *arch, uint32_t word, struct us_insn *insn)
{
    unsigned first = us_bits(word, 10, 6), last = us_bits(word, 5, 1);
    if (first > last)
        return clobber(insn, ppc_ra(word));
    uint32_t mask = UINT32_MAX >> first & UINT32_MAX << (31 - last);
    return emit_rotate(word, ppc_rb(word),
                       arch->word_size == 4 ? (uint64_t)us_sign_extend(mask, 32) : mask, insn);
}

static bool decode_rotate_doubleword(uint32_t word, struct us_insn *insn)
{
    unsigned shift = ppc_rb(word) | us_bits(word, 1, 1) << 5;
    unsigned edge = us_bits(word, 10, 6) | us_bits(word, 5, 5) << 5;
    unsigned kind = us_bits(word, 4, 2);
    if (kind == 0) /* rldicl */
        return emit_rotate(word, shift, UINT64_MAX >> edge, insn);
    if (kind == 1) /* rldicr */
        return emit_rotate(word, shift, UINT64_MAX << (63 - edge), insn);
    if (kind == 2 && edge + shift < 64) /* rldic */
        return emit_rotate(word, shift, UINT64_MAX >> edge & UINT64_MAX << shift, insn);
    return clobber(insn, ppc_ra(word));
}

static unsigned special_register(uint32_t word)
{
    enum { SPR_LR = 8, SPR_CTR = 9 };
    unsigned number = ppc_ra(word) | ppc_rb(word) << 5;
    return number == SPR_LR ? PPC_LR : number == SPR_CTR ? PPC_CTR : US_REG_NONE;
}

static bool decode_trap(uint32_t word, struct us_insn *insn)
{
    if (ppc_rt(word) == 31)
        insn->flow = US_FLOW_TRAP;
    return true;
}

/* The low five bits of the extended opcode sort the X-form instructions into families. */
static bool clobber_x_form(uint32_t word, unsigned extended, struct us_insn *insn)
{
    switch (extended & 31) {
    case 0: /* comparisons; setb and setbc */
        insn->sets_flags = true;
        return extended == 128 || (extended >= 384 && extended <= 480) ? clobber(insn, ppc_rt(word))
                                                                       : true;
    case 6: /* vector shifts, copy and paste; lwat and ldat */
        return extended == 582 || extended == 614 ? clobber(insn, ppc_rt(word)) : true;
    case 7: /* vector loads and stores */
    case 12:
    case 13:
    case 16: /* mtcrf */
    case 23: /* further floating-point loads and stores */
    case 30: /* wait */
        return true;
    case 14: /* transactions; mfbhrbe */
        return extended == 302 ? clobber(insn, ppc_rt(word)) : true;
    case 18: /* hashst and hashchk, among privileged ones */
        return true;
    case 19: /* moves to vector registers, from them, and from special ones */
        if (extended == 179 || extended == 211 || extended == 243 || extended == 403 ||
            extended == 435)
            return true;
        return clobber(insn, extended == 51 || extended == 115 || extended == 307 ? ppc_ra(word)
                                                                                  : ppc_rt(word));
    case 20: /* reserving loads, and byte-reversed doublewords */
        if (extended == 276)
            return clobber_pair(insn, ppc_rt(word));
        return extended == 660 || clobber(insn, ppc_rt(word));
    case 22: /* caches, barriers and conditional stores; lwbrx and lhbrx */
        return extended == 534 || extended == 790 ? clobber(insn, ppc_rt(word)) : true;
    case 8: /* arithmetic */
    case 9:
    case 10:
    case 11:
    case 15: /* isel */
        return clobber(insn, ppc_rt(word));
    case 24: /* shifts and logic */
    case 26:
    case 27:
    case 28:
        return clobber(insn, ppc_ra(word));
    default:
        return clobber(insn, ppc_rt(word)) && clobber(insn, ppc_ra(word));
    }
}

static bool decode_x_form(uint32_t word, struct us_insn *insn)
{
    unsigned extended = us_bits(word, 10, 1), rt = ppc_rt(word), ra = ppc_ra(word);
    bool update = extended & 32;
    switch (extended) {
    case 4: /* tw, td */
    case 68:
        return decode_trap(word, insn);
    case 21: /* ldx, ldux */
    case 53:
        return emit_indexed(insn, (struct access){US_OP_LOAD, 8, update}, word);
    case 149: /* stdx, stdux */
    case 181:
        return emit_indexed(insn, (struct access){US_OP_STORE, 8, update}, word);
    case 341: /* lwax, lwaux */
    case 373:
        return emit_indexed(insn, (struct access){US_OP_LOAD_SIGNED, 4, update}, word);
    case 533: /* lswx, lswi */
    case 597:
        insn->clobbers = UINT32_MAX & ~(UINT64_C(1) << PPC_SP);
        return true;
    case 661: /* stswx, stswi */
    case 725:
        return true;
    case 40: /* subf */
        us_emit(insn, US_OP_SUB_REG, rt, ppc_rb(word), ra, 0);
        return true;
    case 104: /* neg */
        us_emit(insn, US_OP_SUB_REG, rt, US_REG_NONE, ra, 0);
        return true;
    case 266: /* add */
        us_emit(insn, US_OP_ADD_REG, rt, ra, ppc_rb(word), 0);
        return true;
    case 339: /* mfspr */
        if (special_register(word) == US_REG_NONE)
            return clobber(insn, rt);
        us_emit_add(insn, rt, special_register(word), 0);
        return true;
    case 467: /* mtspr */
        us_emit_add(insn, special_register(word), rt, 0);
        return true;
    case 444: /* or, which is also mr and the priority hints */
        if (rt != ppc_rb(word))
            return clobber(insn, ra);
        us_emit_add(insn, ra, rt, 0);
        return true;
    default:
        break;
    }
    unsigned classic = PPC_LWZ + extended / 32;
    if (extended % 32 == 23 && classic <= PPC_STFDU && classic != PPC_LMW && classic != PPC_STMW)
        return emit_indexed(insn, classic_access(classic), word);
    return clobber_x_form(word, extended, insn);
}

/* AltiVec shares its opcode with a few instructions that have a general register as result. */
static bool decode_vector(uint32_t word, struct us_insn *insn)
{
    unsigned extended = word & 0x7ff, subcode = ppc_ra(word);
    bool multiplies = (word & 0x3c) == 0x30;             /* maddld, maddhd */
    bool extracts = (extended & 0x63f) == 0x60d;         /* vextublx and kin */
    bool counts = (extended == 1538 && subcode < 2) ||   /* vclzlsbb, vctzlsbb */
                  (extended == 1602 && (subcode & 8)) || /* vextractbm, vcntmbb */
                  extended == 1228;                      /* vgnb */
    return multiplies || extracts || counts ? clobber(insn, ppc_rt(word)) : true;
}

bool us_powerpc_decode_data(const struct us_arch *arch, uint32_t word, struct us_insn *insn)
{
    unsigned opcode = word >> 26, rt = ppc_rt(word), ra = ppc_ra(word);
    int64_t immediate = (int16_t)word, upper = (int64_t)(word & 0xffff) << (opcode & 1 ? 16 : 0);
    switch (opcode) {
    case 2: /* tdi, twi */
    case 3:
        return decode_trap(word, insn);
    case 4:
        return decode_vector(word, insn);
    case 7: /* mulli */
        return clobber(insn, rt);
    case 10: /* cmpli, cmpi */
    case 11:
        insn->sets_flags = true;
        if (opcode == 10)
            us_emit_limit(insn, US_REG_NONE, upper + 1);
        return true;
    case 8: /* subfic */
        us_emit_constant(insn, US_REG_TEMP, (uint64_t)immediate);
        us_emit(insn, US_OP_SUB_REG, rt, US_REG_TEMP, ra, 0);
        return true;
    case 12: /* addic */
    case 13:
        us_emit_add(insn, rt, ra, immediate);
        return true;
    case PPC_ADDI:
    case 15: /* addis */
        us_emit_add(insn, rt, ppc_base(word), opcode == PPC_ADDI ? immediate : immediate * 65536);
        return true;
    case 20: /* rlwimi, rlwnm, xori, xoris */
    case 23:
    case 26:
    case 27:
        return (opcode == 26 && rt == ra && !upper) || clobber(insn, ra);
    case 21:
        return decode_rotate_word(arch, word, insn);
    case 24: /* ori, oris */
    case 25:
        if (upper)
            us_emit(insn, US_OP_OR, ra, rt, 0, upper);
        else if (rt != ra)
            us_emit_add(insn, ra, rt, 0);
        return true;
    case 28: /* andi., andis. */
    case 29:
        us_emit(insn, US_OP_AND, ra, rt, 0, upper);
        return true;
    case 30:
        return decode_rotate_doubleword(word, insn);
    case PPC_X_FORM:
        return decode_x_form(word, insn);
    case PPC_LMW:
    case PPC_STMW:
        return decode_multiple(word, opcode == PPC_LMW ? US_OP_LOAD : US_OP_STORE, insn);
    case 56: /* lq */
        return clobber_pair(insn, rt);
    case PPC_LD:
    case PPC_STD:
        return decode_doubleword(word, opcode == PPC_LD ? US_OP_LOAD : US_OP_STORE, insn);
    default:
        if (opcode >= PPC_LWZ && opcode <= PPC_STFDU)
            return emit_access(insn, classic_access(opcode), word, ppc_base(word), immediate);
        /* floating-point and vector instructions */
        return opcode == 6 || opcode > PPC_STFDU;
    }
}

bool us_powerpc_decode_prefixed(uint32_t prefix, uint32_t word, uint64_t address,
                                struct us_insn *insn)
{
    enum { EIGHT_BYTE_ACCESS = 0, MODIFIED_ACCESS = 2, PLWA = 41, PLQ = 56, PLD = 57, PSTD = 61 };
    unsigned type = us_bits(prefix, 25, 24), opcode = word >> 26, base = ppc_base(word);
    int64_t offset = us_sign_extend((uint64_t)us_bits(prefix, 17, 0) << 16 | (word & 0xffff), 34);
    if (us_bits(prefix, 20, 20))
        offset = (int64_t)(address + (uint64_t)offset);

    if (type == MODIFIED_ACCESS && opcode == PPC_ADDI)
        us_emit_add(insn, ppc_rt(word), base, offset);
    else if (type == MODIFIED_ACCESS)
        return opcode >= PPC_LWZ && opcode <= PPC_STFD && opcode % 2 == 0 &&
               emit_access(insn, classic_access(opcode), word, base, offset);
    else if (type == EIGHT_BYTE_ACCESS && (opcode == PLD || opcode == PSTD))
        us_emit(insn, opcode == PLD ? US_OP_LOAD : US_OP_STORE, ppc_rt(word), base, 8, offset);
    else if (type == EIGHT_BYTE_ACCESS && opcode == PLWA)
        us_emit(insn, US_OP_LOAD_SIGNED, ppc_rt(word), base, 4, offset);
    else if (type == EIGHT_BYTE_ACCESS && opcode == PLQ)
        clobber_pair(insn, ppc_rt(word));
    return true;
}
