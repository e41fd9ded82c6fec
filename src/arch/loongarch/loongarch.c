/* 64-bit LoongArch. */
#include "arch/describe.h"

#ifndef EM_LOONGARCH
#define EM_LOONGARCH 258
#endif

/* perf's layout has the PC in the place of r0. */
enum { PC, RA, SP = 3, FP = 22, S0, S8 = 31, REGISTERS };

static const char *const names[] = {"PC",
                                    "%r1",
                                    "%r2",
                                    "%r3",
                                    "%r4",
                                    "%r5",
                                    "%r6",
                                    "%r7",
                                    "%r8",
                                    "%r9",
                                    US_TEN_NAMES("%r1"),
                                    US_TEN_NAMES("%r2"),
                                    "%r30",
                                    "%r31"};

static uint8_t dwarf_register(uint64_t number)
{
    return number < REGISTERS ? (uint8_t)number : US_REG_NONE;
}

static const struct us_slots slots = {US_BIT_RANGE(RA, S8), {US_0_TO_31}};

static const struct us_layout layout = {.names = names,
                                        .name_count = US_COUNT_OF(names),
                                        .pc_bit = PC,
                                        .wide = &slots,
                                        .narrow = &slots};

/* The context follows a siginfo and the head of a ucontext. It has the PC, then r0 to r31. */
static bool signal_frame_rule(const struct us_arch *arch, unsigned index, struct us_rule *rule)
{
    if (index > 0)
        return false;
    struct us_saved_context context = {.offset = 128 + 176};
    us_signal_begin(rule, arch, context, 0);
    for (unsigned reg = RA; reg < REGISTERS; reg++)
        us_signal_saved(rule, arch, context, reg, 8 + 8 * reg);
    return true;
}

/* Assemblers spell `li.w $a7, number` in two ways. */
#define ORI_A7(number) US_LE32(0x0380000b | (number) << 10)
#define ADDI_A7(number) US_LE32(0x0280000b | (number) << 10)
#define SYSCALL US_LE32(0x002b0000)

enum { RT_SIGRETURN = 139, CLONE = 220, CLONE3 = 435 };

static bool signal_rule(const struct us_arch *arch, struct us_bytes code, size_t offset,
                        struct us_rule *rule)
{
    static const struct us_trampoline forms[] = {{{ORI_A7(RT_SIGRETURN), SYSCALL}, 8, 0x11},
                                                 {{ADDI_A7(RT_SIGRETURN), SYSCALL}, 8, 0x11}};
    for (size_t i = 0; i < US_COUNT_OF(forms); i++)
        if (us_trampoline_position(arch, &forms[i], code, offset) >= 0)
            return signal_frame_rule(arch, 0, rule);
    return false;
}

static bool follows_clone(const struct us_arch *arch, struct us_bytes code, size_t offset)
{
    static const struct us_clone_code clone = {4,
                                               {{4, {ORI_A7(CLONE)}},
                                                {4, {ADDI_A7(CLONE)}},
                                                {4, {ORI_A7(CLONE3)}},
                                                {4, {ADDI_A7(CLONE3)}}},
                                               {{4, {SYSCALL}}}};
    (void)arch;
    return us_follows_clone(&clone, code, offset);
}

static const struct us_rule frame_pointer = {
    .via = US_VIA_FP,
    .cfa = {.kind = US_PLACE_REG, .reg = FP},
    .pc = {.kind = US_PLACE_AT_CFA, .offset = -8},
    .regs = {[RA].kind = US_PLACE_UNKNOWN,
             [FP] = {.kind = US_PLACE_AT_CFA, .offset = -16},
             [S0... S8].kind = US_PLACE_UNKNOWN},
};

const struct us_arch us_loongarch64 = {
    .name = "loongarch64",
    .elf_machine = EM_LOONGARCH,
    .word_size = 8,
    .sp = SP,
    .fp = FP,
    .lr = RA,
    .callee_saved = US_BIT_RANGE(FP, S8),
    .code_mask = UINT64_MAX,
    .returns_through_lr = true,
    .dwarf_register = dwarf_register,
    .dwarf_pc = US_REG_NONE,
    .signal_rule = signal_rule,
    .signal_frame_rule = signal_frame_rule,
    .follows_clone = follows_clone,
    .frame_pointer_rule = &frame_pointer,
    .decoder = &us_loongarch_decoder,
    .got_register = US_REG_NONE,
    .layout = &layout,
    /* The saved ra lies at the far end of a frame, so this takes more stack than elsewhere. */
    .sampling = {.user_mask = US_BIT_RANGE(PC, S8),
                 .leaf_mask = US_BIT(PC) | US_BIT(RA) | US_BIT(SP) | US_BIT(FP),
                 .leaf_stack_bytes = 512},
    .chain = {.fp = FP, .next_offset = -16, .return_offset = -8},
};
