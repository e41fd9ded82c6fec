/* Control flow in the Power ISA, for 32 and 64 bits and either byte order. */
#include "arch/powerpc/decode.h"

enum { NOP = 0x60000000, GROUP_ENDING_NOP = 0x60420000, LINK = 1, ABSOLUTE = 2 };
enum { BCLR = 16, BCCTR = 528, BCTAR = 560 };
enum { IGNORES_CTR = 4, IGNORES_CONDITION = 16 }; /* bits of the BO field */

/* Zero, which is no instruction, outside the code. */
static uint32_t word_at(const struct us_code *code, uint64_t address)
{
    struct us_cursor cursor = us_cursor_over(code->bytes, code->arch->big_endian);
    us_cursor_seek(&cursor, code->offset + (address - code->address));
    return us_read_u32(&cursor);
}

static bool is_call(uint32_t word)
{
    unsigned opcode = word >> 26, extended = us_bits(word, 10, 1);
    return (word & LINK) && (opcode == PPC_B || opcode == PPC_BC ||
                             (opcode == PPC_XL_FORM &&
                              (extended == BCLR || extended == BCCTR || extended == BCTAR)));
}

static void set_condition(uint32_t word, struct us_insn *insn)
{
    unsigned options = ppc_rt(word);
    if (!(options & IGNORES_CTR))
        us_emit_clobber(insn, PPC_CTR);
    if (!(options & IGNORES_CTR) || !(options & IGNORES_CONDITION))
        insn->condition = US_IF_UNKNOWN;
}

static bool decode_direct_branch(const struct us_code *code, uint32_t word, struct us_insn *insn)
{
    bool conditional_form = word >> 26 == PPC_BC;
    uint64_t next = code->address + 4;
    uint64_t target = (uint64_t)us_sign_extend(word & ~3U, conditional_form ? 16 : 26);
    if (!(word & ABSOLUTE))
        target += code->address;
    if (code->arch->word_size == 4)
        target = (uint32_t)target;
    if (conditional_form)
        set_condition(word, insn);

    /* `bcl 20,31` is the way to read the PC, and may skip a word of data. */
    bool reads_pc =
        (word & LINK) && insn->condition == US_ALWAYS && (conditional_form || target == next);
    if (reads_pc)
        us_emit_constant(insn, PPC_LR, next);
    if (reads_pc && target == next)
        return true;
    if (reads_pc || !(word & LINK))
        us_emit_flow(insn, US_FLOW_JUMP, target);
    else
        us_emit_flow(insn, US_FLOW_CALL, target);
    return true;
}

static bool decode_xl_form(const struct us_code *code, uint32_t word, struct us_insn *insn)
{
    enum { ADDPCIS = 2 };
    unsigned extended = us_bits(word, 10, 1);
    if (extended % 32 == ADDPCIS) {
        uint32_t upper = (word & 0xffc1) | ppc_ra(word) << 1;
        us_emit_constant(insn, ppc_rt(word),
                         code->address + 4 + (uint64_t)us_sign_extend(upper << 16, 32));
        return true;
    }
    if (extended != BCLR && extended != BCCTR && extended != BCTAR)
        return extended % 32 < 2 || extended == 150; /* logic on condition bits, and isync */

    set_condition(word, insn);
    unsigned reg = extended == BCCTR ? PPC_CTR : PPC_LR;
    if (extended == BCTAR) {
        reg = US_REG_TEMP;
        us_emit_clobber(insn, reg);
    } else if (extended == BCLR && (word & LINK)) {
        reg = US_REG_TEMP;
        us_emit_add(insn, reg, PPC_LR, 0);
    }
    us_emit_flow_to_reg(insn,
                        word & LINK        ? US_FLOW_CALL
                        : extended == BCLR ? US_FLOW_RETURN
                                           : US_FLOW_JUMP,
                        reg);
    return true;
}

static bool decode_system_call(uint32_t word, struct us_insn *insn)
{
    enum { VOLATILE_REGISTERS = 0x1ff9 }; /* r0, and r3 to r12 */
    insn->flow = US_FLOW_SYSCALL;
    insn->clobbers = VOLATILE_REGISTERS;
    us_emit_clobber(insn, PPC_CTR);
    if (word & LINK) /* scv */
        us_emit_clobber(insn, PPC_LR);
    return word == 0x44000002 || word == 0x44000001;
}

static bool decode(const struct us_code *code, struct us_insn *insn)
{
    uint32_t word = word_at(code, code->address);
    insn->length = 4;
    switch (word >> 26) {
    case PPC_PREFIX:
        insn->length = 8;
        return code->bytes.size - code->offset >= 8 &&
               us_powerpc_decode_prefixed(word, word_at(code, code->address + 4), code->address,
                                          insn);
    case PPC_B:
    case PPC_BC:
        return decode_direct_branch(code, word, insn);
    case PPC_SC:
        return decode_system_call(word, insn);
    case PPC_XL_FORM:
        return decode_xl_form(code, word, insn);
    default:
        /* In 64-bit code, the no-op after a call is room for the linker to restore r2. */
        insn->padding = (word == NOP || word == GROUP_ENDING_NOP) &&
                        !(code->arch->word_size == 8 && is_call(word_at(code, code->address - 4)));
        return us_powerpc_decode_data(code->arch, word, insn);
    }
}

static bool follows_call(const struct us_code *code)
{
    /* makecontext skips the code to which its fibers return with `bcl 20,31`, to learn its address.
     */
    enum { BRANCH_ALWAYS = 0x429f };
    uint32_t word = word_at(code, code->address - 4);
    return code->address % 4 == 0 && is_call(word) && word >> 16 != BRANCH_ALWAYS;
}

const struct us_decoder us_powerpc_decoder = {
    .alignment = 4, .stack_alignment = 16, .decode = decode, .follows_call = follows_call};
