/* What z/Architecture instructions do to the general registers and the PC. Each describe_ function
 * returns false to leave the instruction to us_s390_clobber. */
#include "arch/s390/decode.h"

enum { NEVER = 0, ALWAYS = 15 }; /* condition masks */
enum { BASR = 0x0d00, BAS = 0x4d00, BRAS = 0xa705, BRASL = 0xc005 };

static bool parse(struct us_cursor cursor, struct s390_form *form)
{
    unsigned first = us_read_u8(&cursor);
    *form = (struct s390_form){.bits = first, .length = first < 0x40 ? 2 : first < 0xc0 ? 4 : 6};
    for (unsigned i = 1; i < 6; i++)
        form->bits = form->bits << 8 | (i < form->length ? us_read_u8(&cursor) : 0);

    unsigned rest = 0;
    if (first == 0x01 || first == 0xb2 || first == 0xb3 || first == 0xb9)
        rest = s390_field(form, 8, 8);
    else if (first == 0xa5 || first == 0xa7 || (first & 0xf1) == 0xc0)
        rest = s390_field(form, 12, 4);
    else if (first == 0xe3 || first == 0xe6 || first == 0xe7 || (first >= 0xeb && first <= 0xed))
        rest = s390_field(form, 40, 8);
    form->opcode = (uint16_t)(first << 8 | rest);
    return !cursor.failed;
}

static int64_t signed_field(const struct s390_form *form, unsigned first, unsigned width)
{
    return us_sign_extend(s390_field(form, first, width), width);
}

/* The immediate of the RI and RIL formats. */
static int64_t immediate(const struct s390_form *form)
{
    return signed_field(form, 16, form->length * 8U - 16);
}

static uint64_t relative(const struct us_code *code, int64_t halfwords)
{
    return code->address + (uint64_t)halfwords * 2;
}

/* In an address, r0 means zero. */
static unsigned address_reg(const struct s390_form *form, unsigned first)
{
    return s390_reg(form, first) ? s390_reg(form, first) : US_REG_NONE;
}

/* Of the RX, RXY and RSY formats; the short ones are padded with zeros. */
static int64_t displacement(const struct s390_form *form)
{
    return signed_field(form, 32, 8) * 4096 + s390_field(form, 20, 12);
}

/* Returns the slot to which the displacement must be added. */
static unsigned emit_address(const struct s390_form *form, struct us_insn *insn)
{
    unsigned index = address_reg(form, 12), base = address_reg(form, 16);
    if (index == US_REG_NONE || base == US_REG_NONE)
        return index == US_REG_NONE ? base : index;
    us_emit(insn, US_OP_ADD_REG, US_REG_TEMP, base, index, 0);
    return US_REG_TEMP;
}

static bool emit_access(const struct s390_form *form, struct us_insn *insn, enum us_op op,
                        unsigned reg, unsigned size)
{
    us_emit(insn, op, reg, emit_address(form, insn), size, displacement(form));
    return true;
}

static bool describe_multiple(const struct s390_form *form, struct us_insn *insn, enum us_op op)
{
    unsigned first = s390_reg(form, 8), count = (s390_reg(form, 12) - first) % 16 + 1;
    unsigned base = address_reg(form, 16);
    if (op == US_OP_LOAD) { /* the base may be among those loaded */
        us_emit_add(insn, US_REG_TEMP, base, 0);
        base = US_REG_TEMP;
    }
    for (unsigned i = 0; i < count; i++)
        us_emit(insn, op, (first + i) % 16, base, 8, displacement(form) + i * 8);
    return true;
}

static bool describe_memory(const struct s390_form *form, struct us_insn *insn)
{
    unsigned reg = s390_reg(form, 8);
    switch (form->opcode) {
    case 0x4100: /* la, lay */
    case 0xe371:
        us_emit_add(insn, reg, emit_address(form, insn), displacement(form));
        return true;
    case 0xe302: /* ltg, lg */
    case 0xe304:
        return emit_access(form, insn, US_OP_LOAD, reg, 8);
    case 0xe314: /* lgf */
        return emit_access(form, insn, US_OP_LOAD_SIGNED, reg, 4);
    case 0xe316: /* llgf */
        return emit_access(form, insn, US_OP_LOAD, reg, 4);
    case 0xe324: /* stg */
        return emit_access(form, insn, US_OP_STORE, reg, 8);
    case 0x6800: /* ld, ldy */
    case 0xed65:
        return emit_access(form, insn, US_OP_LOAD, s390_float_slot(reg), 8);
    case 0x6000: /* std, stdy */
    case 0xed67:
        return emit_access(form, insn, US_OP_STORE, s390_float_slot(reg), 8);
    case 0xe308: /* ag */
        emit_access(form, insn, US_OP_LOAD, US_REG_TEMP, 8);
        us_emit(insn, US_OP_ADD_REG, reg, reg, US_REG_TEMP, 0);
        return true;
    case 0xeb04: /* lmg */
        return describe_multiple(form, insn, US_OP_LOAD);
    case 0xeb24: /* stmg */
        return describe_multiple(form, insn, US_OP_STORE);
    default:
        return false;
    }
}

/* risbg is a shift and a mask when it zeroes the other bits and keeps none that came round. */
static bool describe_rotate(const struct s390_form *form, struct us_insn *insn)
{
    unsigned first = s390_field(form, 18, 6), last = s390_field(form, 26, 6);
    unsigned shift = s390_field(form, 34, 6), source = s390_reg(form, 12);
    if (!s390_field(form, 24, 1) || first > last || last + shift > 63)
        return false;
    us_emit(insn, US_OP_ADD_REG, US_REG_TEMP, US_REG_NONE, source, shift);
    us_emit(insn, US_OP_AND, s390_reg(form, 8), shift ? US_REG_TEMP : source, 0,
            (int64_t)(UINT64_MAX >> first & UINT64_MAX << (63 - last)));
    return true;
}

static bool describe_immediate(const struct us_code *code, const struct s390_form *form,
                               struct us_insn *insn)
{
    unsigned reg = s390_reg(form, 8);
    switch (form->opcode) {
    case 0xa709: /* lghi, lgfi */
    case 0xc001:
        us_emit_constant(insn, reg, (uint64_t)immediate(form));
        return true;
    case 0xa70b: /* aghi, agfi */
    case 0xc208:
        us_emit_add(insn, reg, reg, immediate(form));
        return true;
    case 0xc204: /* slgfi */
        us_emit_add(insn, reg, reg, -(int64_t)s390_field(form, 16, 32));
        return true;
    case 0xc20a: /* algfi */
        us_emit_add(insn, reg, reg, s390_field(form, 16, 32));
        return true;
    case 0xecd9: /* aghik */
        us_emit_add(insn, reg, s390_reg(form, 12), signed_field(form, 16, 16));
        return true;
    case 0xa507: /* nill */
        us_emit(insn, US_OP_AND, reg, reg, 0, ~INT64_C(0xffff) | s390_field(form, 16, 16));
        return true;
    case 0xa70e: /* chi, cghi, clgfi, clfi */
    case 0xa70f:
    case 0xc20e:
    case 0xc20f:
        us_emit_limit(insn, US_REG_NONE, immediate(form) + 1);
        return true;
    case 0xc000: /* larl */
        us_emit_constant(insn, reg, relative(code, immediate(form)));
        return true;
    case 0xc408: /* lgrl */
        us_emit_load(insn, reg, US_REG_NONE, (int64_t)relative(code, immediate(form)), 8);
        return true;
    case 0xeb0d: /* sllg */
        if (s390_reg(form, 16))
            return false;
        us_emit(insn, US_OP_ADD_REG, reg, US_REG_NONE, s390_reg(form, 12), s390_field(form, 26, 6));
        return true;
    case 0xec55: /* risbg, risbgn */
    case 0xec59:
        return describe_rotate(form, insn);
    default:
        return false;
    }
}

static bool describe_registers(const struct s390_form *form, struct us_insn *insn)
{
    unsigned first = s390_reg(form, 24), second = s390_reg(form, 28);
    enum us_op sum = form->opcode & 1 ? US_OP_SUB_REG : US_OP_ADD_REG;
    switch (form->opcode) {
    case 0xb902: /* ltgr, lgr */
    case 0xb904:
        us_emit_add(insn, first, second, 0);
        return true;
    case 0xb908: /* agr, sgr, algr, slgr */
    case 0xb909:
    case 0xb90a:
    case 0xb90b:
        us_emit(insn, sum, first, first, second, 0);
        return true;
    case 0xb9e8: /* agrk, sgrk */
    case 0xb9e9:
        us_emit(insn, sum, first, second, s390_reg(form, 16), 0);
        return true;
    case 0xb916: /* llgfr */
        us_emit(insn, US_OP_AND, first, second, 0, UINT32_MAX);
        return true;
    case 0xb3c1: /* ldgr */
        us_emit_add(insn, s390_float_slot(first), second, 0);
        return true;
    case 0xb3cd: /* lgdr */
        us_emit_add(insn, first, s390_float_slot(second), 0);
        return true;
    default:
        return false;
    }
}

static void set_mask(struct us_insn *insn, unsigned mask)
{
    insn->condition = mask == ALWAYS ? US_ALWAYS : US_IF_UNKNOWN;
}

static bool describe_relative_branch(const struct us_code *code, const struct s390_form *form,
                                     struct us_insn *insn)
{
    unsigned mask = s390_reg(form, 8);
    if (mask == NEVER)
        return true;
    if (immediate(form) == 1) { /* into its own second half, which is undefined */
        insn->flow = mask == ALWAYS ? US_FLOW_TRAP : US_FLOW_NEXT;
        return true;
    }
    set_mask(insn, mask);
    us_emit_flow(insn, US_FLOW_JUMP, relative(code, immediate(form)));
    return true;
}

static bool describe_branch_to_register(const struct s390_form *form, struct us_insn *insn)
{
    unsigned mask = s390_reg(form, 8), reg = s390_reg(form, 12);
    insn->padding = mask == NEVER;
    if (mask != NEVER && reg != 0) {
        set_mask(insn, mask);
        us_emit_flow_to_reg(insn, reg == S390_LR ? US_FLOW_RETURN : US_FLOW_JUMP, reg);
    }
    return true;
}

static bool describe_call(const struct us_code *code, const struct s390_form *form,
                          struct us_insn *insn)
{
    unsigned link = s390_reg(form, 8);
    uint64_t next = code->address + form->length;
    if (form->opcode == BASR && s390_reg(form, 12) == 0) {
        us_emit_constant(insn, link, next);
    } else if (form->opcode == BRAS && link != S390_LR) { /* skips a pool, and points to it */
        us_emit_constant(insn, link, next);
        us_emit_flow(insn, US_FLOW_JUMP, relative(code, immediate(form)));
    } else if (form->opcode == BRAS || form->opcode == BRASL) {
        insn->link = (uint8_t)link;
        us_emit_flow(insn, US_FLOW_CALL, relative(code, immediate(form)));
    } else {
        insn->link = (uint8_t)link;
        us_emit_add(insn, US_REG_TEMP, emit_address(form, insn), displacement(form));
        us_emit_flow_to_reg(insn, US_FLOW_CALL, US_REG_TEMP);
    }
    return true;
}

static bool emit_conditional(struct us_insn *insn, uint64_t target)
{
    insn->condition = US_IF_UNKNOWN;
    us_emit_flow(insn, US_FLOW_JUMP, target);
    return true;
}

static bool emit_conditional_to_unknown(struct us_insn *insn)
{
    insn->condition = US_IF_UNKNOWN;
    us_emit_clobber(insn, US_REG_TEMP);
    us_emit_flow_to_reg(insn, US_FLOW_JUMP, US_REG_TEMP);
    return true;
}

/* Branches that count or compare. */
static bool describe_loop(const struct us_code *code, const struct s390_form *form,
                          struct us_insn *insn)
{
    switch (form->opcode) {
    case 0x8400: /* brxh, brxle, brct, brctg, brxhg, brxlg */
    case 0x8500:
    case 0xa706:
    case 0xa707:
    case 0xec44:
    case 0xec45:
        us_emit_clobber(insn, s390_reg(form, 8));
        return emit_conditional(insn, relative(code, signed_field(form, 16, 16)));
    case 0xcc06: /* brcth */
        us_emit_clobber(insn, s390_reg(form, 8));
        return emit_conditional(insn, relative(code, immediate(form)));
    case 0x0600: /* bctr */
        return s390_reg(form, 12) && us_s390_clobber(form, insn) &&
               emit_conditional_to_unknown(insn);
    case 0xb946: /* bctgr */
        return s390_reg(form, 28) && us_s390_clobber(form, insn) &&
               emit_conditional_to_unknown(insn);
    case 0x4600: /* bct, bxh, bxle, and their wide forms */
    case 0x8600:
    case 0x8700:
    case 0xe346:
    case 0xeb44:
    case 0xeb45:
        return us_s390_clobber(form, insn) && emit_conditional_to_unknown(insn);
    default:
        break;
    }
    unsigned family = form->opcode & 0xff7f;
    if (family != 0xec64 && family != 0xec65 && family != 0xec76 && family != 0xec77 &&
        (family & 0xfffc) != 0xec7c)
        return false;
    if (form->opcode == 0xec7d || form->opcode == 0xec7f) /* clgij, clij */
        us_emit_limit(insn, US_REG_NONE, s390_field(form, 32, 8) + 1);
    if (!(form->opcode & 0x80)) /* cgrj and kin */
        return emit_conditional(insn, relative(code, signed_field(form, 16, 16)));
    unsigned base = address_reg(form, 16); /* cgrb and kin */
    insn->condition = US_IF_UNKNOWN;
    us_emit_add(insn, US_REG_TEMP, base, s390_field(form, 20, 12));
    us_emit_flow_to_reg(insn, base == S390_LR ? US_FLOW_RETURN : US_FLOW_JUMP, US_REG_TEMP);
    return true;
}

static bool describe_flow(const struct us_code *code, const struct s390_form *form,
                          struct us_insn *insn)
{
    switch (form->opcode) {
    case 0x0700: /* bcr */
        return describe_branch_to_register(form, insn);
    case 0x4700: /* bc, bic */
    case 0xe347:
        insn->padding = s390_reg(form, 8) == NEVER;
        if (insn->padding)
            return true;
        if (form->opcode == 0x4700)
            us_emit_add(insn, US_REG_TEMP, emit_address(form, insn), displacement(form));
        else
            emit_access(form, insn, US_OP_LOAD, US_REG_TEMP, 8);
        set_mask(insn, s390_reg(form, 8));
        us_emit_flow_to_reg(insn, US_FLOW_JUMP, US_REG_TEMP);
        return true;
    case 0xa704: /* brc, brcl */
    case 0xc004:
        return describe_relative_branch(code, form, insn);
    case BASR:
    case BAS:
    case BRAS:
    case BRASL:
        return describe_call(code, form, insn);
    case 0x0a00: /* svc */
        insn->flow = US_FLOW_SYSCALL;
        us_emit_clobber(insn, 2);
        return true;
    default:
        return describe_loop(code, form, insn);
    }
}

static bool decode(const struct us_code *code, struct us_insn *insn)
{
    struct s390_form form;
    if (!parse(us_code_cursor(code, true), &form))
        return false;
    insn->length = form.length;
    return describe_flow(code, &form, insn) || describe_memory(&form, insn) ||
           describe_immediate(code, &form, insn) || describe_registers(&form, insn) ||
           us_s390_clobber(&form, insn);
}

static bool follows_call(const struct us_code *code)
{
    for (unsigned length = 2; length <= 6 && length <= code->offset; length += 2) {
        struct us_cursor cursor = us_cursor_over(code->bytes, true);
        struct s390_form form;
        us_cursor_seek(&cursor, code->offset - length);
        if (code->address % 2 == 0 && parse(cursor, &form) && form.length == length &&
            ((form.opcode == BASR && s390_reg(&form, 12)) || form.opcode == BAS ||
             form.opcode == BRAS || form.opcode == BRASL))
            return true;
    }
    return false;
}

const struct us_decoder us_s390_decoder = {
    .alignment = 2, .stack_alignment = 8, .decode = decode, .follows_call = follows_call};
