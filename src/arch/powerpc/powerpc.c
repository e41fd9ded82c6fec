/* PowerPC: 64-bit in both byte orders, and 32-bit. Their kernels share one register layout. */
#include "arch/describe.h"

enum { SP = 1, TOC = 2, FP = 31, LR_SLOT, CTR_SLOT };
/* Also the order of the words in a signal frame. */
enum { PERF_NIP = 32, PERF_CTR = 35, PERF_LINK, PERF_DSISR = 42, PERF_MMCRA = 44, PERF_SIAR = 58 };

static const char *const names[] = {US_TEN_NAMES("r"),
                                    US_TEN_NAMES("r1"),
                                    US_TEN_NAMES("r2"),
                                    "r30",
                                    "r31",
                                    "nip",
                                    "msr",
                                    "orig_r3",
                                    "ctr",
                                    "link",
                                    "xer",
                                    "ccr",
                                    "softe",
                                    "trap",
                                    "dar",
                                    "dsisr",
                                    "sier",
                                    "mmcra",
                                    "mmcr0",
                                    "mmcr1",
                                    "mmcr2",
                                    "mmcr3",
                                    "sier2",
                                    "sier3",
                                    "pmc1",
                                    "pmc2",
                                    "pmc3",
                                    "pmc4",
                                    "pmc5",
                                    "pmc6",
                                    "sdar",
                                    "siar"};

static const struct us_slots slots = {US_BIT_RANGE(0, 31) | US_BIT_RANGE(PERF_CTR, PERF_LINK),
                                      {US_0_TO_31, [PERF_CTR] = CTR_SLOT, [PERF_LINK] = LR_SLOT}};

static const struct us_layout layout = {.names = names,
                                        .name_count = US_COUNT_OF(names),
                                        .pc_bit = PERF_NIP,
                                        .wide = &slots,
                                        .narrow = &slots};

/* Some .debug_frame calls LR 108, but then as its return column. Elsewhere 108 is v31. */
static uint8_t dwarf_register(uint64_t number)
{
    if (number == 65)
        return LR_SLOT;
    if (number == 66)
        return CTR_SLOT;
    return number < 32 ? (uint8_t)number : US_REG_NONE;
}

static bool describe_frame(const struct us_arch *arch, int32_t pointer_at, struct us_rule *rule)
{
    struct us_saved_context context = {.offset = pointer_at, .indirect = true};
    unsigned word = arch->word_size;
    us_signal_begin(rule, arch, context, word * PERF_NIP);
    for (unsigned reg = 0; reg < PERF_NIP; reg++)
        us_signal_saved(rule, arch, context, reg, word * reg);
    us_signal_saved(rule, arch, context, LR_SLOT, word * PERF_LINK);
    us_signal_saved(rule, arch, context, CTR_SLOT, word * PERF_CTR);
    return true;
}

/* Where the pointer to the saved registers lies, from SP. */
enum { POINTER_64 = 352, PLAIN_POINTER_32 = 92, REALTIME_POINTER_32 = 256 };

static bool signal_frame_rule_64(const struct us_arch *arch, unsigned index, struct us_rule *rule)
{
    return index == 0 && describe_frame(arch, POINTER_64, rule);
}

static bool signal_frame_rule_32(const struct us_arch *arch, unsigned index, struct us_rule *rule)
{
    return index <= US_SIGNAL_REALTIME &&
           describe_frame(arch, index == US_SIGNAL_PLAIN ? PLAIN_POINTER_32 : REALTIME_POINTER_32,
                          rule);
}

#define ADDI_R1_128 0x38210080
#define LI_R0(number) (0x38000000 | (number))
#define SC 0x44000002
#define SCV 0x44000001

static bool signal_rule_64(const struct us_arch *arch, struct us_bytes code, size_t offset,
                           struct us_rule *rule)
{
    static const struct us_trampoline little = {
        {US_LE32(ADDI_R1_128), US_LE32(LI_R0(172)), US_LE32(SC)}, 12, 0x111};
    static const struct us_trampoline big = {
        {US_BE32(ADDI_R1_128), US_BE32(LI_R0(172)), US_BE32(SC)}, 12, 0x111};
    int position = us_trampoline_position(arch, arch->big_endian ? &big : &little, code, offset);
    return position >= 0 && describe_frame(arch, POINTER_64 - (position ? 128 : 0), rule);
}

static bool signal_rule_32(const struct us_arch *arch, struct us_bytes code, size_t offset,
                           struct us_rule *rule)
{
    static const struct us_trampoline plain = {{US_BE32(LI_R0(119)), US_BE32(SC)}, 8, 0x11};
    static const struct us_trampoline realtime = {{US_BE32(LI_R0(172)), US_BE32(SC)}, 8, 0x11};
    if (us_trampoline_position(arch, &realtime, code, offset) >= 0)
        return describe_frame(arch, REALTIME_POINTER_32, rule);
    return us_trampoline_position(arch, &plain, code, offset) >= 0 &&
           describe_frame(arch, PLAIN_POINTER_32, rule);
}

static bool follows_clone(const struct us_arch *arch, struct us_bytes code, size_t offset)
{
    static const struct us_clone_code little = {
        4,
        {{4, {US_LE32(LI_R0(120))}}, {4, {US_LE32(LI_R0(435))}}},
        {{4, {US_LE32(SC)}}, {4, {US_LE32(SCV)}}}};
    static const struct us_clone_code big = {
        4,
        {{4, {US_BE32(LI_R0(120))}}, {4, {US_BE32(LI_R0(435))}}},
        {{4, {US_BE32(SC)}}, {4, {US_BE32(SCV)}}}};
    return us_follows_clone(arch->big_endian ? &big : &little, code, offset);
}

/* The word at SP is the caller's SP, and a function saves LR in its caller's frame. */
#define BACK_CHAIN(lr_offset)                                                                      \
    {                                                                                              \
        .via = US_VIA_FP, .cfa = {.kind = US_PLACE_AT_REG, .reg = SP},                             \
        .pc = {.kind = US_PLACE_AT_CFA, .offset = (lr_offset)},                                    \
        .regs = {[14 ... CTR_SLOT].kind = US_PLACE_UNKNOWN},                                       \
    }

static const struct us_rule back_chain_64 = BACK_CHAIN(16);
static const struct us_rule back_chain_32 = BACK_CHAIN(4);

/* The chain holds LR already, but a prologue or an epilogue may have the return address only in r0
 * or in its slot. Kernels before 5.0 refuse sier and mmcra. */
#define POWERPC                                                                                    \
    .follows_clone = follows_clone, .caller_save_area = true, .sp = SP, .fp = FP, .lr = LR_SLOT,   \
    .callee_saved = US_BIT_RANGE(14, 31), .dwarf_register = dwarf_register,                        \
    .dwarf_pc = US_REG_NONE, .layout = &layout, .decoder = &us_powerpc_decoder,                    \
    .stubs_in_text = true,                                                                         \
    .sampling = {.user_mask = US_BIT_RANGE(0, PERF_DSISR),                                         \
                 .optional_mask = US_BIT_RANGE(PERF_DSISR + 1, PERF_MMCRA),                        \
                 .extended_mask = US_BIT_RANGE(PERF_MMCRA + 1, PERF_SIAR),                         \
                 .leaf_mask = US_BIT_RANGE(0, SP) | US_BIT(PERF_NIP) | US_BIT(PERF_LINK),          \
                 .leaf_stack_bytes = 24,                                                           \
                 .doubles_user_marker = true},                                                     \
    .returns_through_lr = true,                                                                    \
    .chain = {.fp = US_REG_NONE, .lr = US_LR_ADDED, .ends_in_zero = true}

#define POWERPC_64                                                                                 \
    POWERPC, .elf_machine = EM_PPC64, .word_size = 8, .code_mask = UINT64_MAX,                     \
             .signal_rule = signal_rule_64, .signal_frame_rule = signal_frame_rule_64,             \
             .frame_pointer_rule = &back_chain_64, .got_register = TOC,                            \
             .got_register_bias = 0x8000, .loader_frame = 128

const struct us_arch us_ppc64le = {POWERPC_64, .name = "ppc64le"};

const struct us_arch us_ppc64 = {POWERPC_64, .name = "ppc64", .big_endian = true,
                                 .has_descriptors = true, .compat = &us_ppc};

/* Position-independent stubs go through r30, whose value differs from one object file to the next.
 */
const struct us_arch us_ppc = {
    POWERPC,
    .name = "ppc",
    .elf_machine = EM_PPC,
    .word_size = 4,
    .big_endian = true,
    .code_mask = UINT32_MAX,
    .signal_rule = signal_rule_32,
    .signal_frame_rule = signal_frame_rule_32,
    .frame_pointer_rule = &back_chain_32,
    .got_register = US_REG_NONE,
};
