/* Which registers each z/Architecture instruction may write. */
#include "arch/s390/decode.h"

/* By first byte.
 *   1  the first register     2  its even-odd pair      4  that pair and the second register's
 *   f  floating-point         r  a range of registers   i  r0 to r2, implicitly
 *   .  none                   ?  the rest of the opcode tells      x  undefined or privileged */
static const char writes[] = "x?xx.x1.xx.xx144"
                             "11111.111.112211"
                             "ffffffffffffffff"
                             "ffffffffffffffff"
                             ".1.1ix1.1.1111.1"
                             ".1xx1.111.112211"
                             ".xxxxxxfffffffff"
                             ".1xxxxxxffffffff"
                             "xxxx111111112222"
                             "........rx..xxxx"
                             "xxxxx1x?44xxxxx."
                             "xx??xxxxx?12x..1"
                             "1x?x?.?.?xxx?xxx"
                             "i.......xxxx.i.i"
                             "x..?x.??...???rr"
                             "....xxxx......xx";

/* A function, since memchr may be a macro, which would split a compound literal at its commas. */
static bool among(unsigned byte, const uint8_t *list, size_t count)
{
    return memchr(list, (int)byte, count) != NULL;
}

#define AMONG(low, ...)                                                                            \
    among(low, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static void clobber_pair(struct us_insn *insn, unsigned reg)
{
    insn->clobbers |= UINT64_C(3) << (reg & ~1U);
}

static void clobber_range(struct us_insn *insn, unsigned first, unsigned last)
{
    for (unsigned reg = first; reg != last; reg = (reg + 1) % 16)
        us_emit_clobber(insn, reg);
    us_emit_clobber(insn, last);
}

static int kind_of_b2(unsigned low)
{
    if (AMONG(low, 0x22, 0x4f, 0x52, 0xec)) /* ipm, ear, msr, etnd */
        return '1';
    if (AMONG(low, 0x41, 0x55, 0x57, 0x5d, 0x5e, 0x63, 0xa5, 0xa6, 0xa7)) /* strings */
        return '4';
    if (AMONG(low, 0x44, 0x45)) /* square roots */
        return 'f';
    return low == 0xb0 ? 'i' : '.'; /* stfle */
}

static int kind_of_b3(unsigned low)
{
    if (AMONG(low, 0xea, 0xeb)) /* to 128 bits of decimal digits */
        return '2';
    bool converts = low >= 0x98 && low <= 0xce && (low & 8);
    if (converts || AMONG(low, 0x8c, 0xe1, 0xe2, 0xe3, 0xe5, 0xe7, 0xe9, 0xed, 0xef))
        return '1';
    return AMONG(low, 0x84, 0x85) ? '.' : 'f'; /* sfpc, sfasr */
}

static int kind_of_b9(unsigned low)
{
    if (AMONG(low, 0x20, 0x21, 0x30, 0x31, 0x60, 0x61, 0x72, 0x73, 0xcd, 0xcf, 0xdd, 0xdf))
        return '.';                                                       /* comparisons */
    if (AMONG(low, 0x0d, 0x1d, 0x83, 0x86, 0x87, 0x8d, 0x96, 0x97, 0xec)) /* multiply, divide */
        return '2';
    if (AMONG(low, 0x51, 0x52, 0x53, 0x59, 0x5a, 0x5b)) /* to decimal floating point */
        return 'f';
    bool ciphers = low == 0x1e || (low >= 0x28 && low <= 0x2f) || (low >= 0x38 && low <= 0x3f);
    bool translates = (low >= 0x90 && low <= 0x93) || (low >= 0xb0 && low <= 0xbf);
    return ciphers || translates ? '4' : '1';
}

static int kind_of_e3(unsigned low)
{
    if (AMONG(low, 0x20, 0x21, 0x30, 0x31, 0x34, 0x55, 0x59, 0x79, 0xcd, 0xcf) || /* comparisons */
        AMONG(low, 0x24, 0x25, 0x26, 0x2e, 0x2f, 0x3e, 0x3f, 0x49, 0x50, 0x70, 0x72, 0x8e, 0xc3,
              0xc7, 0xcb) ||    /* stores */
        AMONG(low, 0x36, 0x4d)) /* pfd, lgsc */
        return '.';
    return AMONG(low, 0x0d, 0x1d, 0x5c, 0x84, 0x86, 0x87, 0x8f, 0x96, 0x97) ? '2' : '1';
}

static int kind_of_eb(unsigned low)
{
    if (AMONG(low, 0x20, 0x21, 0x23, 0x2b, 0x51, 0x55, 0xc0) ||                   /* comparisons */
        AMONG(low, 0x24, 0x26, 0x2c, 0x2d, 0x90, 0x9a, 0x9b, 0xe1, 0xe3, 0xf3) || /* stores */
        AMONG(low, 0x52, 0x54, 0x56, 0x57, 0x6a, 0x6e, 0x7a, 0x7e)) /* immediates to memory */
        return '.';
    if (AMONG(low, 0x04, 0x96, 0x98)) /* load multiple */
        return 'r';
    return AMONG(low, 0x31, 0x3e) ? '2' : AMONG(low, 0x8e, 0x8f) ? '4' : '1';
}

static int kind_of(const struct s390_form *form)
{
    unsigned first = form->opcode >> 8, low = form->opcode & 0xff;
    switch (first) {
    case 0x01: /* addressing modes and pfpo */
        return low >= 0x0a && low <= 0x0e ? 'i' : 'x';
    case 0xa7: /* tests and comparisons */
        return low < 4 || low >= 0xe ? '.' : '1';
    case 0xb2:
        return kind_of_b2(low);
    case 0xb3:
        return kind_of_b3(low);
    case 0xb9:
        return kind_of_b9(low);
    case 0xc2:
    case 0xcc:
        return low >= 0xc ? '.' : '1';
    case 0xc4: /* relative stores and loads */
        return AMONG(low, 0x7, 0xb, 0xf) ? '.' : '1';
    case 0xc6: /* exrl, which compilers aim at string instructions and svc */
        return low == 0 ? 'i' : '.';
    case 0xc8:
        return '2';
    case 0xe3:
        return kind_of_e3(low);
    case 0xe6: /* vectors overlay the floating-point registers */
    case 0xe7:
        if (form->opcode == 0xe721 || form->opcode == 0xe650 || form->opcode == 0xe652)
            return '1';
        return s390_field(form, 36, 1) ? '.' : 'f';
    case 0xeb:
        return kind_of_eb(low);
    case 0xec: /* compare and trap */
        return low >= 0x70 && low <= 0x73 ? '.' : '1';
    case 0xed:
        return AMONG(low, 0x66, 0x67) ? '.' : 'f';
    default:
        return writes[first];
    }
}

/* Where the destination's number is. Multiply-and-add has it in an unusual place. */
static unsigned destination_field(const struct s390_form *form)
{
    unsigned first = form->opcode >> 8, low = form->opcode & 0xff;
    bool fused = (low < 0x40 && (low & 0x0e) == 0x0e) || (low >= 0x37 && low < 0x40);
    if (first == 0xb3 && fused)
        return 16;
    if (first == 0xed && (fused || (low >= 0x40 && low <= 0x49 && !(low & 6)) || low >= 0xa8))
        return 32;
    return first == 0xb2 || first == 0xb3 || first == 0xb9 ? 24 : 8;
}

bool us_s390_clobber(const struct s390_form *form, struct us_insn *insn)
{
    unsigned field = destination_field(form), reg = s390_reg(form, field);
    int kind = kind_of(form);
    if (kind == '1')
        us_emit_clobber(insn, reg);
    if (kind == '2' || kind == '4')
        clobber_pair(insn, reg);
    if (kind == '4')
        clobber_pair(insn, s390_reg(form, field + 4));
    if (kind == '4' && form->opcode >> 8 == 0xb9) { /* some have a third operand, or use r1 */
        clobber_pair(insn, s390_reg(form, 16));
        clobber_pair(insn, 0);
    }
    if (kind == 'r')
        clobber_range(insn, reg, s390_reg(form, field + 4));
    if (kind == 'i' || form->opcode == 0xc801) /* ectg */
        clobber_range(insn, 0, 2);
    if (kind == 'f')
        us_emit_clobber(insn, s390_float_slot(reg));
    return kind != 'x';
}
