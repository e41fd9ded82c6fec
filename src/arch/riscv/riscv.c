/* 64-bit RISC-V. */
#include "arch/describe.h"

/* perf's layout and a signal frame have the PC in the place of x0. */
enum { PC, RA, SP, S0 = 8, S1, S2 = 18, S11 = 27, REGISTERS = 32 };

static const char *const names[] = {"pc", "ra", "sp",  "gp",  "tp", "t0", "t1", "t2",
                                    "s0", "s1", "a0",  "a1",  "a2", "a3", "a4", "a5",
                                    "a6", "a7", "s2",  "s3",  "s4", "s5", "s6", "s7",
                                    "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6"};

static uint8_t dwarf_register(uint64_t number)
{
    return number < REGISTERS ? (uint8_t)number : US_REG_NONE;
}

static const struct us_slots slots = {US_BIT_RANGE(RA, REGISTERS - 1), {US_0_TO_31}};

static const struct us_layout layout = {.names = names,
                                        .name_count = US_COUNT_OF(names),
                                        .pc_bit = PC,
                                        .wide = &slots,
                                        .narrow = &slots};

static bool signal_frame_rule(const struct us_arch *arch, unsigned index, struct us_rule *rule)
{
    if (index > 0)
        return false;
    struct us_saved_context context = {.offset = 304};
    us_signal_begin(rule, arch, context, 8 * PC);
    for (unsigned reg = RA; reg < REGISTERS; reg++)
        us_signal_saved(rule, arch, context, reg, 8 * reg);
    return true;
}

static bool signal_rule(const struct us_arch *arch, struct us_bytes code, size_t offset,
                        struct us_rule *rule)
{
    /* li a7, 139; ecall */
    static const struct us_trampoline trampoline = {{US_LE32(0x08b00893), US_LE32(0x73)}, 8, 0x11};
    return us_trampoline_position(arch, &trampoline, code, offset) >= 0 &&
           signal_frame_rule(arch, 0, rule);
}

static bool follows_clone(const struct us_arch *arch, struct us_bytes code, size_t offset)
{
    /* li a7, 220 or 435; ecall */
    static const struct us_clone_code clone = {
        2, {{4, {US_LE32(0x0dc00893)}}, {4, {US_LE32(0x1b300893)}}}, {{4, {US_LE32(0x73)}}}};
    (void)arch;
    return us_follows_clone(&clone, code, offset);
}

static const struct us_rule frame_pointer = {
    .via = US_VIA_FP,
    .cfa = {.kind = US_PLACE_REG, .reg = S0},
    .pc = {.kind = US_PLACE_AT_CFA, .offset = -8},
    .regs = {[RA].kind = US_PLACE_UNKNOWN,
             [S0] = {.kind = US_PLACE_AT_CFA, .offset = -16},
             [S1].kind = US_PLACE_UNKNOWN,
             [S2... S11].kind = US_PLACE_UNKNOWN},
};

const struct us_arch us_riscv64 = {
    .name = "riscv64",
    .elf_machine = EM_RISCV,
    .word_size = 8,
    .sp = SP,
    .fp = S0,
    .lr = RA,
    .callee_saved = US_BIT_RANGE(S0, S1) | US_BIT_RANGE(S2, S11),
    .code_mask = UINT64_MAX,
    .returns_through_lr = true,
    .dwarf_register = dwarf_register,
    .dwarf_pc = US_REG_NONE,
    .signal_rule = signal_rule,
    .signal_frame_rule = signal_frame_rule,
    .follows_clone = follows_clone,
    .frame_pointer_rule = &frame_pointer,
    .decoder = &us_riscv_decoder,
    .got_register = US_REG_NONE,
    .layout = &layout,
    /* The saved ra lies at the far end of a frame, so this takes more stack than elsewhere. */
    .sampling = {.user_mask = US_BIT_RANGE(0, REGISTERS - 1),
                 .leaf_mask = US_BIT_RANGE(PC, SP) | US_BIT(S0),
                 .leaf_stack_bytes = 512},
    .chain = {.fp = S0, .next_offset = -16, .return_offset = -8, .lr = US_LR_REPLACES},
};
