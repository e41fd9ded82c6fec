/* 32-bit ARM, with Thumb-2. */
#include "arch/arm/exidx.h"
#include "arch/describe.h"

enum { R7 = 7, FP = 11, SP = 13, LR, PC };

static const char *const names[] = {US_TEN_NAMES("r"), "r10", "fp", "ip", "sp", "lr", "pc"};

static uint8_t dwarf_register(uint64_t number)
{
    return number < PC ? (uint8_t)number : US_REG_NONE;
}

static const struct us_slots slots = {US_BIT_RANGE(0, LR), {US_0_TO_12, SP, LR}};

/* The recorder may have been a 32-bit program on an arm64 kernel, which before 5.8 left zero or
 * junk in slot 15. The sample's own IP is right on every kernel. */
static void find_pc(const struct us_arch *task, const struct us_perf_regs *recorded,
                    uint64_t user_ip, struct us_regs *regs)
{
    enum { ARM64_PC = 32 };
    (void)task;
    uint64_t pc = user_ip;
    if (!us_perf_regs_get(recorded, ARM64_PC, &pc) && !pc)
        (void)us_perf_regs_get(recorded, PC, &pc);
    regs->pc = pc & UINT32_MAX;
}

static const struct us_layout layout = {.names = names,
                                        .name_count = US_COUNT_OF(names),
                                        .pc_bit = PC,
                                        .wide = &slots,
                                        .narrow = &slots,
                                        .mend = find_pc};

/* A real-time frame has a siginfo before the ucontext. */
enum { SIGINFO_SIZE = 128, R0_IN_UCONTEXT = 32 };

static bool signal_frame_rule(const struct us_arch *arch, unsigned index, struct us_rule *rule)
{
    if (index > US_SIGNAL_REALTIME)
        return false;
    struct us_saved_context context = {.offset = (index == US_SIGNAL_REALTIME ? SIGINFO_SIZE : 0) +
                                                 R0_IN_UCONTEXT};
    us_signal_begin(rule, arch, context, 4 * PC);
    for (unsigned reg = 0; reg < PC; reg++)
        us_signal_saved(rule, arch, context, reg, 4 * reg);
    return true;
}

static bool calls_sigreturn(const struct us_arch *arch, unsigned number, struct us_bytes code,
                            size_t offset)
{
    /* mov r7, #number; svc: in ARM, with the old ABI's number too, and in Thumb, short and wide. */
    uint8_t low = (uint8_t)number;
    const struct us_trampoline forms[] = {
        {{low, 0x70, 0xa0, 0xe3, US_LE32(0xef000000)}, 8, 0x11},
        {{low, 0x70, 0xa0, 0xe3, low, 0x00, 0x90, 0xef}, 8, 0x11},
        {{low, 0x27, US_LE16(0xdf00)}, 4, 0x05},
        {{low, 0x27, low, 0xdf}, 4, 0x05},
        {{US_LE16(0xf04f), low, 0x07, US_LE16(0xdf00)}, 6, 0x11},
    };
    for (size_t i = 0; i < US_COUNT_OF(forms); i++)
        if (us_trampoline_position(arch, &forms[i], code, offset) >= 0)
            return true;
    return false;
}

static bool signal_rule(const struct us_arch *arch, struct us_bytes code, size_t offset,
                        struct us_rule *rule)
{
    enum { SIGRETURN = 119, RT_SIGRETURN = 173 };
    bool realtime = calls_sigreturn(arch, RT_SIGRETURN, code, offset);
    if (!realtime && !calls_sigreturn(arch, SIGRETURN, code, offset))
        return false;
    return signal_frame_rule(arch, realtime ? US_SIGNAL_REALTIME : US_SIGNAL_PLAIN, rule);
}

/* A plain frame starts with a magic uc_flags; a real-time one with a signal number, and its
 * uc_flags and uc_link are zero. */
static bool signal_page_rule(const struct us_arch *arch, const struct us_memory *stack, uint64_t sp,
                             struct us_rule *rule)
{
    enum { PLAIN_FRAME_MAGIC = 0x5ac3c35a, LAST_SIGNAL = 64 };
    uint64_t first;
    if (!us_memory_read(stack, sp, 4, arch->big_endian, &first))
        return false;
    bool realtime = first >= 1 && first <= LAST_SIGNAL;
    /* Past the dump, let the rule be the one to find that the dump is too short. */
    uint64_t flags_and_link = 0;
    if (realtime)
        (void)us_memory_read(stack, sp + SIGINFO_SIZE, 8, arch->big_endian, &flags_and_link);
    if (realtime ? flags_and_link != 0 : first != PLAIN_FRAME_MAGIC)
        return false;
    return signal_frame_rule(arch, realtime ? US_SIGNAL_REALTIME : US_SIGNAL_PLAIN, rule);
}

static bool follows_clone(const struct us_arch *arch, struct us_bytes code, size_t offset)
{
    /* mov r7, #120 or #435; svc #0: in ARM, then in Thumb */
    static const struct us_clone_code clone = {
        2,
        {{4, {US_LE32(0xe3a07078)}},
         {4, {US_LE32(0xe30071b3)}},
         {2, {US_LE16(0x2778)}},
         {4, {US_LE16(0xf04f), US_LE16(0x0778)}},
         {4, {US_LE16(0xf240), US_LE16(0x17b3)}}},
        {{4, {US_LE32(0xef000000)}}, {2, {US_LE16(0xdf00)}}}};
    (void)arch;
    return us_follows_clone(&clone, code, offset);
}

const struct us_arch us_arm = {
    .name = "arm",
    .elf_machine = EM_ARM,
    .word_size = 4,
    .sp = SP,
    .fp = R7, /* Thumb's; ARM code uses r11 */
    .lr = LR,
    .callee_saved = US_BIT_RANGE(4, FP),
    .code_mask = UINT32_MAX - 1,
    .dwarf_register = dwarf_register,
    .dwarf_pc = PC,
    .signal_rule = signal_rule,
    .signal_frame_rule = signal_frame_rule,
    .follows_clone = follows_clone,
    .signal_page_rule = signal_page_rule,
    .exidx_rule = us_arm_exidx_rule,
    .decoder = &us_arm_decoder,
    .has_thumb = true,
    .got_register = US_REG_NONE,
    .layout = &layout,
    .sampling = {.user_mask = US_BIT_RANGE(0, PC),
                 .leaf_mask = US_BIT(R7) | US_BIT(FP) | US_BIT_RANGE(SP, PC),
                 .leaf_stack_bytes = 256},
    /* The records of the old APCS, which only -mapcs-frame asks for. */
    .chain = {.fp = FP,
              .next_offset = -12,
              .return_offset = -4,
              .may_lack_pc = true,
              .rarely_kept = true},
};
