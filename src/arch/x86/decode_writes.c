/* Which general registers each x86 instruction may write. */
#include "arch/x86/decode_form.h"

/* The destination of each opcode; lower case is its byte form.
 *   E e  ModRM's r/m, or the register in the opcode     G g  ModRM's reg     X x  both
 *   A    ax       D  dx       W  ax and dx      V  VEX's vvvv
 *   .    no general register, or decode.c describes it  ?    depends on further bits */
static const char plain_writes[] = "eEgGAA..eEgGAA.."
                                   "eEgGAA..eEgGAA.."
                                   "eEgGAA.AeEgGAA.A"
                                   "eEgGAA.A.......A"
                                   "EEEEEEEEEEEEEEEE"
                                   "................"
                                   "...?.....G.G????"
                                   "................"
                                   "????..xXeEgGEG.."
                                   "????????AD.....A"
                                   "AA..????..??????"
                                   "eeeeeeeeEEEEEEEE"
                                   "eE..GGeE........"
                                   "eEeEAA.A.......?"
                                   "???.AA......AA.."
                                   "......??......eE";

static const char escaped_writes[] = "E?GG............"
                                     "..............?."
                                     "............??.."
                                     ".W.W............"
                                     "GGGGGGGGGGGGGGGG"
                                     "G..............."
                                     "................"
                                     "..............?."
                                     "................"
                                     "eeeeeeeeeeeeeeee"
                                     "..?.EE??...EEE?G"
                                     "??GEGGGGG.?EGGGG"
                                     "xX...G.?EEEEEEEE"
                                     ".......G........"
                                     "................"
                                     "................";

static void clobber(const struct x86_form *form, struct us_insn *insn, unsigned reg)
{
    us_emit_clobber(insn, x86_slot(form, reg));
}

static void clobber_mask(const struct x86_form *form, struct us_insn *insn, unsigned mask)
{
    for (unsigned reg = 0; mask >> reg; reg++)
        if (mask >> reg & 1)
            clobber(form, insn, reg);
}

/* Without REX, the byte registers from 4 up are ah, ch, dh and bh. */
static unsigned holder_of_byte(const struct x86_form *form, unsigned reg)
{
    return form->rex ? reg : reg & 3;
}

static void clobber_destination(const struct x86_form *form, struct us_insn *insn, int kind)
{
    bool byte = kind >= 'a';
    if (kind == 'E' || kind == 'e' || kind == 'X' || kind == 'x') {
        if (form->memory)
            x86_emit_store(form, insn, US_REG_NONE, byte ? 1 : form->size);
        else
            clobber(form, insn, byte ? holder_of_byte(form, form->rm) : form->rm);
    }
    if (kind == 'G' || kind == 'g' || kind == 'X' || kind == 'x')
        clobber(form, insn, byte ? holder_of_byte(form, form->reg) : form->reg);
    if (kind == 'A' || kind == 'W')
        clobber(form, insn, X86_AX);
    if (kind == 'D' || kind == 'W')
        clobber(form, insn, X86_DX);
    if (kind == 'V')
        clobber(form, insn, form->vvvv);
}

static void clobber_string_registers(const struct x86_form *form, struct us_insn *insn)
{
    unsigned operation = form->opcode & 0xfeU;
    if (operation != 0xaa && operation != 0xae && operation != 0x6c) /* stos, scas, ins */
        clobber(form, insn, X86_SI);
    clobber(form, insn, operation == 0xac ? X86_AX : operation == 0x6e ? X86_SI : X86_DI);
    if (form->repeat)
        clobber(form, insn, X86_CX);
}

/* The next four add any implicit writes, and return the kind of the explicit one. */

static int plain_destination(const struct x86_form *form, struct us_insn *insn)
{
    unsigned opcode = form->opcode;
    if (plain_writes[opcode] != '?')
        return plain_writes[opcode];
    if (opcode == 0x63) /* movsxd, or arpl */
        return form->word == 8 ? 'G' : 'E';
    if (opcode >= 0x80 && opcode <= 0x83)
        return form->group == 7 ? '.' : opcode & 1 ? 'E' : 'e';
    if (opcode >= 0x90 && opcode <= 0x97) {
        clobber(form, insn, X86_AX);
        return 'E';
    }
    if (opcode == 0xdf) /* fnstsw */
        return !form->memory && form->group == 4 ? 'A' : '.';
    if (opcode >= 0xf6) /* test; not and neg; multiply and divide */
        return form->group < 2 ? '.' : (form->group < 4 ? "eE" : "AW")[opcode & 1];
    if (opcode >= 0xe0)
        clobber(form, insn, X86_CX);
    else
        clobber_string_registers(form, insn);
    return '.';
}

static int escaped_destination(const struct x86_form *form, struct us_insn *insn)
{
    bool to_register = !form->memory;
    switch (form->opcode) {
    case 0x01: /* xgetbv, rdtscp, rdpkru, enclu... */
        if (to_register && form->group == 4)
            return 'E';
        if (to_register)
            clobber(form, insn, X86_CX);
        if (to_register && form->group == 2 && form->rm == 7)
            clobber(form, insn, X86_BX);
        return to_register ? 'W' : '.';
    case 0x1e: /* rdssp */
        return form->repeat == 0xf3 && to_register && form->group == 1 ? 'E' : '.';
    case 0x2c: /* scalar conversions to an integer */
    case 0x2d:
        return form->repeat ? 'G' : '.';
    case 0x7e: /* movd, movq */
        return form->repeat != 0xf3 && to_register ? 'E' : '.';
    case 0xa2: /* cpuid */
        clobber_mask(form, insn, 1 << X86_BX | 1 << X86_CX);
        return 'W';
    case 0xa6: /* VIA PadLock */
    case 0xa7:
        clobber_mask(form, insn, 1 << X86_SI | 1 << X86_DI | 1 << X86_CX);
        return 'W';
    case 0xae: /* rdfsbase, rdgsbase */
        return to_register && form->group < 2 ? 'E' : '.';
    case 0xb0: /* cmpxchg */
    case 0xb1:
        clobber(form, insn, X86_AX);
        return form->opcode & 1 ? 'E' : 'e';
    case 0xba: /* bt; bts, btr and btc */
        return form->group == 4 ? '.' : 'E';
    case 0xc7: /* rdrand, rdseed and rdpid; cmpxchg8b */
        return to_register ? 'E' : form->group == 1 ? 'W' : '.';
    default:
        return escaped_writes[form->opcode];
    }
}

static int vector_destination(const struct x86_form *form, struct us_insn *insn)
{
    unsigned opcode = form->opcode;
    if (opcode == 0x78 || opcode == 0x79) /* scalar conversions to an unsigned integer */
        return form->repeat ? 'G' : '.';
    if (opcode == 0x2c || opcode == 0x2d || opcode == 0x7e)
        return escaped_destination(form, insn);
    bool extracts = opcode == 0x50 || opcode == 0x93 || opcode == 0xc5 || opcode == 0xd7;
    return form->map == X86_MAP_0F && extracts ? 'G' : '.';
}

static int apx_destination(const struct x86_form *form, struct us_insn *insn)
{
    static const uint8_t to_reg[] = {0x60, 0x66, 0x69, 0x6b, 0x88, 0x8a,
                                     0x8b, 0xaf, 0xf0, 0xf1, 0xf4, 0xf5};
    static const uint8_t to_rm[] = {0x24, 0x2c, 0x61, 0xa5, 0xad};
    unsigned opcode = form->opcode;
    bool is_conditional = (opcode & 0xf0) == 0x40;
    /* In setcc and in imul by a constant, the bit for a new destination has another meaning. */
    if (is_conditional && form->repeat == 0xf2)
        return 'e';
    if (form->new_destination && opcode != 0x69 && opcode != 0x6b)
        return 'V';
    if (is_conditional)
        return form->no_flags ? 'E' : 'G';
    if (memchr(to_reg, (int)opcode, sizeof to_reg))
        return 'G';
    if (memchr(to_rm, (int)opcode, sizeof to_rm))
        return 'E';
    bool is_as_before = opcode < 0x40 || (opcode >= 0x80 && opcode <= 0x85) ||
                        (opcode >= 0xc0 && opcode <= 0xd3) || (opcode & 0xf6) == 0xf6;
    return is_as_before ? plain_destination(form, insn) : '.';
}

static int destination(const struct x86_form *form, struct us_insn *insn)
{
    unsigned opcode = form->opcode;
    switch (form->map) {
    case X86_MAP_PLAIN:
        return plain_destination(form, insn);
    case X86_MAP_APX:
        return apx_destination(form, insn);
    case X86_MAP_0F:
    case X86_MAP_HALF:
        return form->vector ? vector_destination(form, insn) : escaped_destination(form, insn);
    case X86_MAP_0F38:                      /* from 0xe0 up: cmpccxadd, movbe, crc32, BMI and ADX */
        if (opcode == 0xf6 && form->vector) /* mulx */
            clobber(form, insn, form->vvvv);
        if (opcode == 0xf1 && form->repeat != 0xf2)
            return 'E';
        return opcode == 0xf3 ? 'V' : opcode >= 0xe0 ? 'G' : '.';
    case X86_MAP_0F3A:
        if (opcode == 0x61 || opcode == 0x63) /* pcmpestri, pcmpistri */
            clobber(form, insn, X86_CX);
        if (opcode >= 0x14 && opcode <= 0x17) /* pextr, extractps */
            return form->memory ? '.' : 'E';
        return opcode == 0xf0 ? 'G' : '.';
    case X86_MAP_XOP9: /* TBM and LWP */
        return opcode == 0x12 ? 'E' : opcode <= 2 ? 'V' : '.';
    case X86_MAP_XOP10:
        return 'G';
    default:
        return '.';
    }
}

void us_x86_clobber(const struct x86_form *form, struct us_insn *insn)
{
    clobber_destination(form, insn, destination(form, insn));
}
