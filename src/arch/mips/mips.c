/* MIPS with the n64 and o32 ABIs, in either byte order. */
#include "arch/describe.h"

/* perf's layout has the PC in the place of $0. */
enum { PC, AT, V0, S0 = 16, S7 = 23, T9 = 25, GP = 28, SP, S8, RA, REGISTERS };

/* $26 and $27 belong to the kernel, which logs a warning if a recorder asks for them. */
#define SAMPLED (US_BIT_RANGE(PC, T9) | US_BIT_RANGE(GP, RA))
#define STATIC_REGISTERS (US_BIT_RANGE(S0, S7) | US_BIT(S8))

/* Each ABI has its own thousand of system calls. */
enum { O32_FIRST = 4000, O32_SIGRETURN = 4119, O32_CLONE, O32_RT_SIGRETURN = 4193 };
enum { N64_FIRST = 5000, N64_CLONE = 5055, N64_RT_SIGRETURN = 5211 };
enum { CLONE3 = 435, CALLS_OF_AN_ABI = 1000 };

static const char *const names[] = {
    "PC",  "$1",  "$2",  "$3",  "$4",  "$5",  "$6", "$7", "$8",  "$9",  US_TEN_NAMES("$1"),
    "$20", "$21", "$22", "$23", "$24", "$25", NULL, NULL, "$28", "$29", "$30",
    "$31"};

static uint8_t dwarf_register(uint64_t number)
{
    return number < REGISTERS ? (uint8_t)number : US_REG_NONE;
}

static bool is_o32(const struct us_arch *arch)
{
    return arch->word_size == 4;
}

static unsigned first_call(const struct us_arch *arch)
{
    return is_o32(arch) ? O32_FIRST : N64_FIRST;
}

/* A system call saves only the registers that the kernel's own code will not preserve. The others
 * are reported as some earlier interrupt left them. */
static void allow_for_system_call(const struct us_arch *task, const struct us_perf_regs *recorded,
                                  uint64_t user_ip, struct us_regs *regs)
{
    (void)recorded;
    if (user_ip || !us_regs_has(regs, V0) || regs->value[V0] - first_call(task) >= CALLS_OF_AN_ABI)
        return;
    regs->known &= ~STATIC_REGISTERS;
    /* The PC is past the call, where the vDSO has the trampoline of the other kind of frame. */
    if (regs->value[V0] == O32_RT_SIGRETURN && regs->pc)
        regs->pc -= 4;
}

static const struct us_slots slots = {SAMPLED & ~US_BIT(PC), {US_0_TO_31}};

static const struct us_layout layout = {.names = names,
                                        .name_count = US_COUNT_OF(names),
                                        .pc_bit = PC,
                                        .wide = &slots,
                                        .narrow = &slots,
                                        .mend = allow_for_system_call};

/* Every frame starts with six spare words. o32 has two kinds, and n64 only the real-time one. A
 * context has 64 bits for each register under either ABI. */
static bool signal_frame_rule(const struct us_arch *arch, unsigned index, struct us_rule *rule)
{
    enum { SPARE = 24, SIGINFO = 128, O32_UCONTEXT_HEAD = 24, N64_UCONTEXT_HEAD = 40 };
    if (index > (is_o32(arch) ? US_SIGNAL_REALTIME : 0))
        return false;
    struct us_saved_context context = {.offset = SPARE + SIGINFO + N64_UCONTEXT_HEAD};
    unsigned pc = 576, zero = 0;
    if (is_o32(arch)) {
        context.offset = SPARE + (index == US_SIGNAL_REALTIME ? SIGINFO + O32_UCONTEXT_HEAD : 0) +
                         (arch->big_endian ? 4 : 0);
        pc = 8;
        zero = 16;
    }
    us_signal_begin(rule, arch, context, pc);
    for (unsigned reg = AT; reg < REGISTERS; reg++)
        if (SAMPLED >> reg & 1)
            us_signal_saved(rule, arch, context, reg, zero + 8 * reg);
    return true;
}

static void put_word(const struct us_arch *arch, uint8_t *bytes, uint32_t word)
{
    for (unsigned i = 0; i < 4; i++)
        bytes[arch->big_endian ? 3 - i : i] = (uint8_t)(word >> 8 * i);
}

enum { LOAD_V0 = 0x24020000, SYSCALL = 0x0000000c };

static bool is_in_call(const struct us_arch *arch, unsigned number, struct us_bytes code,
                       size_t offset)
{
    struct us_trampoline trampoline = {.size = 8, .starts = 0x11};
    put_word(arch, trampoline.bytes, LOAD_V0 | number);
    put_word(arch, trampoline.bytes + 4, SYSCALL);
    return us_trampoline_position(arch, &trampoline, code, offset) >= 0;
}

static bool signal_rule(const struct us_arch *arch, struct us_bytes code, size_t offset,
                        struct us_rule *rule)
{
    if (!is_o32(arch))
        return is_in_call(arch, N64_RT_SIGRETURN, code, offset) && signal_frame_rule(arch, 0, rule);
    if (is_in_call(arch, O32_RT_SIGRETURN, code, offset))
        return signal_frame_rule(arch, US_SIGNAL_REALTIME, rule);
    return is_in_call(arch, O32_SIGRETURN, code, offset) &&
           signal_frame_rule(arch, US_SIGNAL_PLAIN, rule);
}

static bool follows_clone(const struct us_arch *arch, struct us_bytes code, size_t offset)
{
    struct us_clone_code clone = {4, {{.size = 4}, {.size = 4}}, {{.size = 4}}};
    put_word(arch, clone.loads[0].bytes, LOAD_V0 | (is_o32(arch) ? O32_CLONE : N64_CLONE));
    put_word(arch, clone.loads[1].bytes, LOAD_V0 | (first_call(arch) + CLONE3));
    put_word(arch, clone.calls[0].bytes, SYSCALL);
    return us_follows_clone(&clone, code, offset);
}

/* $30 points at the bottom of a frame, so there are no records, and the kernel walks none. */
#define MIPS(its_name, is_big)                                                                     \
    .name = (its_name), .elf_machine = EM_MIPS, .big_endian = (is_big), .sp = SP, .fp = S8,        \
    .lr = RA, .returns_through_lr = true, .dwarf_register = dwarf_register,                        \
    .dwarf_pc = US_REG_NONE, .signal_rule = signal_rule, .signal_frame_rule = signal_frame_rule,   \
    .follows_clone = follows_clone, .got_register = US_REG_NONE, .layout = &layout,                \
    .sampling = {.user_mask = SAMPLED}, .chain = {.fp = S8, .rarely_kept = true}

#define O32                                                                                        \
    .word_size = 4, .code_mask = UINT32_MAX - 1, .callee_saved = STATIC_REGISTERS,                 \
    .decoder = &us_mips32_decoder, .compact_symbol_mark = 0x80
#define N64                                                                                        \
    .word_size = 8, .code_mask = UINT64_MAX, .callee_saved = STATIC_REGISTERS | US_BIT(GP),        \
    .decoder = &us_mips64_decoder, .symbol_leads_relocation = true

const struct us_arch us_mipsel = {MIPS("mipsel", false), O32};
const struct us_arch us_mips = {MIPS("mips", true), O32};
const struct us_arch us_mips64el = {MIPS("mips64el", false), N64, .compat = &us_mipsel};
const struct us_arch us_mips64 = {MIPS("mips64", true), N64, .compat = &us_mips};
