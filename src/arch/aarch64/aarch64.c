/* arm64, and the way that its kernel reports the registers of 32-bit ARM tasks. */
#include "arch/describe.h"

/* perf and DWARF agree on these numbers. */
enum { FP = 29, LR, SP, PC, VG = 46 };
enum { VG_SLOT = 32 };
enum { COMPAT_R7 = 7, COMPAT_FP = 11, COMPAT_SP = 13, COMPAT_LR };

static const char *const names[] = {
    US_TEN_NAMES("x"), US_TEN_NAMES("x1"), US_TEN_NAMES("x2"), "lr", "sp", "pc", [VG] = "vg"};

static uint8_t dwarf_register(uint64_t number)
{
    if (number == VG)
        return VG_SLOT;
    return number < PC ? (uint8_t)number : US_REG_NONE;
}

static const struct us_slots slots = {US_BIT_RANGE(0, SP) | US_BIT(VG),
                                      {US_0_TO_31, [VG] = VG_SLOT}};

/* A 32-bit task's SP and LR appear twice, and a mask may ask for either place. */
static const struct us_slots compat_slots = {
    US_BIT_RANGE(0, COMPAT_LR) | US_BIT_RANGE(LR, SP),
    {US_0_TO_12, COMPAT_SP, COMPAT_LR, [LR] = COMPAT_LR, [SP] = COMPAT_SP}};

/* A mask chosen for 32-bit ARM lacks slot 32, and is read as a 32-bit kernel's would be. */
static void find_compat_pc(const struct us_arch *task, const struct us_perf_regs *recorded,
                           uint64_t user_ip, struct us_regs *regs)
{
    if (task->word_size == 4 && !(recorded->mask & US_BIT(PC)))
        task->layout->mend(task, recorded, user_ip, regs);
}

static const struct us_layout layout = {.names = names,
                                        .name_count = US_COUNT_OF(names),
                                        .pc_bit = PC,
                                        .wide = &slots,
                                        .narrow = &compat_slots,
                                        .mend = find_compat_pc};

static bool signal_frame_rule(const struct us_arch *arch, unsigned index, struct us_rule *rule)
{
    if (index > 0)
        return false;
    struct us_saved_context context = {.offset = 312};
    us_signal_begin(rule, arch, context, 8 * PC);
    for (unsigned reg = 0; reg <= SP; reg++)
        us_signal_saved(rule, arch, context, reg, 8 * reg);
    /* The vector length is the thread's, in a handler too. */
    rule->regs[VG_SLOT].kind = US_PLACE_SAME;
    return true;
}

static bool signal_rule(const struct us_arch *arch, struct us_bytes code, size_t offset,
                        struct us_rule *rule)
{
    /* mov x8 or w8, #139; svc #0 */
    static const struct us_trampoline wide = {{US_LE32(0xd2801168), US_LE32(0xd4000001)}, 8, 0x11};
    static const struct us_trampoline narrow = {
        {US_LE32(0x52801168), US_LE32(0xd4000001)}, 8, 0x11};
    return (us_trampoline_position(arch, &wide, code, offset) >= 0 ||
            us_trampoline_position(arch, &narrow, code, offset) >= 0) &&
           signal_frame_rule(arch, 0, rule);
}

static bool follows_clone(const struct us_arch *arch, struct us_bytes code, size_t offset)
{
    /* mov x8 or w8, #220 or #435; svc #0 */
    static const struct us_clone_code clone = {4,
                                               {{4, {US_LE32(0xd2801b88)}},
                                                {4, {US_LE32(0xd2803668)}},
                                                {4, {US_LE32(0x52801b88)}},
                                                {4, {US_LE32(0x52803668)}}},
                                               {{4, {US_LE32(0xd4000001)}}}};
    (void)arch;
    return us_follows_clone(&clone, code, offset);
}

/* GCC puts the frame record below the locals and Clang above, so it says nothing of SP. */
static const struct us_rule frame_pointer = {
    .via = US_VIA_FP,
    .signed_return = true,
    .cfa = {.kind = US_PLACE_REG, .reg = FP, .offset = 16},
    .pc = {.kind = US_PLACE_AT_CFA, .offset = -8},
    .regs = {[19 ... 28].kind = US_PLACE_UNKNOWN,
             [FP] = {.kind = US_PLACE_AT_CFA, .offset = -16},
             [LR... SP].kind = US_PLACE_UNKNOWN},
};

const struct us_arch us_aarch64 = {
    .name = "aarch64",
    .elf_machine = EM_AARCH64,
    .word_size = 8,
    .sp = SP,
    .fp = FP,
    .lr = LR,
    .callee_saved = US_BIT_RANGE(19, FP) | US_BIT(VG_SLOT),
    .code_mask = UINT64_MAX,
    .signs_returns = true,
    .returns_through_lr = true,
    .sframe_abi = 2,
    .dwarf_register = dwarf_register,
    .dwarf_pc = PC,
    .signal_rule = signal_rule,
    .signal_frame_rule = signal_frame_rule,
    .follows_clone = follows_clone,
    .frame_pointer_rule = &frame_pointer,
    .decoder = &us_aarch64_decoder,
    .got_register = US_REG_NONE,
    .layout = &layout,
    .sampling = {.user_mask = US_BIT_RANGE(0, PC),
                 .optional_mask = US_BIT(VG),
                 .leaf_mask = US_BIT(COMPAT_R7) | US_BIT(COMPAT_FP) | US_BIT_RANGE(FP, PC),
                 .leaf_stack_bytes = 256},
    .chain = {.fp = FP, .return_offset = 8, .may_lack_pc = true},
    .compat = &us_arm,
};
