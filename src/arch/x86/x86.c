/* x86-64 and i386. Their kernels share one register layout. */
#include "arch/describe.h"

enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP, R8, R9, R10, R11, R12, R13, R14, R15, RIP };
enum { EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, EIP };
enum { PERF_BP = 6, PERF_SP, PERF_IP, PERF_R8 = 16, PERF_R15 = 23, PERF_XMM0 = 32 };

#define SAVED_64 (US_BIT(RBX) | US_BIT(RBP) | US_BIT_RANGE(R12, R15))
#define LEAF_MASK US_BIT_RANGE(PERF_BP, PERF_IP)

/* An XMM register takes two bits, the low half first. */
#define XMM(n) "xmm" #n, "xmm" #n "_hi"

static const char *const names[] = {
    "ax",   "bx",   "cx",    "dx",    "si",    "di",    "bp",    "sp",   "ip",   "flags",
    "cs",   "ss",   "ds",    "es",    "fs",    "gs",    "r8",    "r9",   "r10",  "r11",
    "r12",  "r13",  "r14",   "r15",   NULL,    NULL,    NULL,    NULL,   NULL,   NULL,
    NULL,   NULL,   XMM(0),  XMM(1),  XMM(2),  XMM(3),  XMM(4),  XMM(5), XMM(6), XMM(7),
    XMM(8), XMM(9), XMM(10), XMM(11), XMM(12), XMM(13), XMM(14), XMM(15)};

static const struct us_slots slots_64 = {
    US_BIT_RANGE(0, PERF_SP) | US_BIT_RANGE(PERF_R8, PERF_R15),
    {RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, [PERF_R8] = R8, R9, R10, R11, R12, R13, R14, R15}};
static const struct us_slots slots_32 = {US_BIT_RANGE(0, PERF_SP),
                                         {EAX, EBX, ECX, EDX, ESI, EDI, EBP, ESP}};

/* An NMI in the kernel cannot tell whether system-call entry saved these, and reports all ones.
 * No frame address is all ones, so forgetting a true -1 costs nothing. */
static void forget_unsaved(const struct us_arch *task, const struct us_perf_regs *recorded,
                           uint64_t user_ip, struct us_regs *regs)
{
    (void)recorded;
    if (user_ip)
        return;
    uint64_t all_ones = task->code_mask;
    for (uint64_t left = regs->known & task->callee_saved; left; left &= left - 1) {
        int reg = __builtin_ctzll(left);
        if (regs->value[reg] == all_ones)
            regs->known &= ~US_BIT(reg);
    }
}

static const struct us_layout layout = {.names = names,
                                        .name_count = US_COUNT_OF(names),
                                        .upper_case = true,
                                        .pc_bit = PERF_IP,
                                        .wide = &slots_64,
                                        .narrow = &slots_32,
                                        .mend = forget_unsaved};

static uint8_t dwarf_register_64(uint64_t number)
{
    return number < RIP ? (uint8_t)number : US_REG_NONE;
}

static uint8_t dwarf_register_32(uint64_t number)
{
    return number < EIP ? (uint8_t)number : US_REG_NONE;
}

static bool signal_frame_rule_64(const struct us_arch *arch, unsigned index, struct us_rule *rule)
{
    static const uint8_t order[] = {R8,  R9,  R10, R11, R12, R13, R14, R15,
                                    RDI, RSI, RBP, RBX, RDX, RAX, RCX, RSP};
    if (index > 0)
        return false;
    struct us_saved_context context = {.offset = 40};
    us_signal_begin(rule, arch, context, 8 * US_COUNT_OF(order));
    for (unsigned i = 0; i < US_COUNT_OF(order); i++)
        us_signal_saved(rule, arch, context, order[i], 8 * i);
    return true;
}

static bool signal_rule_64(const struct us_arch *arch, struct us_bytes code, size_t offset,
                           struct us_rule *rule)
{
    /* mov $15, %rax or %eax; syscall */
    static const struct us_trampoline wide = {{0x48, 0xc7, 0xc0, US_LE32(15), 0x0f, 0x05}, 9, 0x81};
    static const struct us_trampoline narrow = {{0xb8, US_LE32(15), 0x0f, 0x05}, 7, 0x21};
    return (us_trampoline_position(arch, &wide, code, offset) >= 0 ||
            us_trampoline_position(arch, &narrow, code, offset) >= 0) &&
           signal_frame_rule_64(arch, 0, rule);
}

enum { PLAIN_CONTEXT_32 = 4, REALTIME_CONTEXT_32 = 160 };

static bool describe_frame_32(const struct us_arch *arch, int32_t offset, struct us_rule *rule)
{
    static const uint8_t order[] = {EDI, ESI, EBP, ESP, EBX, EDX, ECX, EAX};
    enum { FIRST_REGISTER = 16, SAVED_EIP = 56 };
    struct us_saved_context context = {.offset = offset};
    us_signal_begin(rule, arch, context, SAVED_EIP);
    for (unsigned i = 0; i < US_COUNT_OF(order); i++)
        us_signal_saved(rule, arch, context, order[i], FIRST_REGISTER + 4 * i);
    return true;
}

static bool signal_frame_rule_32(const struct us_arch *arch, unsigned index, struct us_rule *rule)
{
    return index <= US_SIGNAL_REALTIME &&
           describe_frame_32(
               arch, index == US_SIGNAL_PLAIN ? PLAIN_CONTEXT_32 : REALTIME_CONTEXT_32, rule);
}

static bool signal_rule_32(const struct us_arch *arch, struct us_bytes code, size_t offset,
                           struct us_rule *rule)
{
    /* pop %eax; mov $119, %eax; int $0x80, and mov $173, %eax; int $0x80 */
    static const struct us_trampoline plain = {{0x58, 0xb8, US_LE32(119), 0xcd, 0x80}, 8, 0x43};
    static const struct us_trampoline realtime = {{0xb8, US_LE32(173), 0xcd, 0x80}, 7, 0x21};
    if (us_trampoline_position(arch, &realtime, code, offset) >= 0)
        return describe_frame_32(arch, REALTIME_CONTEXT_32, rule);
    int position = us_trampoline_position(arch, &plain, code, offset);
    return position >= 0 && describe_frame_32(arch, PLAIN_CONTEXT_32 - (position ? 4 : 0), rule);
}

static bool follows_clone(const struct us_arch *arch, struct us_bytes code, size_t offset)
{
    /* mov $clone or $clone3 to %eax, %rax or %al; syscall or int $0x80 */
    static const struct us_clone_code wide = {1,
                                              {{5, {0xb8, US_LE32(56)}},
                                               {5, {0xb8, US_LE32(435)}},
                                               {6, {0xc7, 0xc0, US_LE32(56)}},
                                               {2, {0xb0, 56}}},
                                              {{2, {0x0f, 0x05}}}};
    static const struct us_clone_code narrow = {
        1,
        {{5, {0xb8, US_LE32(120)}}, {5, {0xb8, US_LE32(435)}}, {2, {0xb0, 120}}},
        {{2, {0xcd, 0x80}}}};
    return us_follows_clone(arch->word_size == 8 ? &wide : &narrow, code, offset);
}

static const struct us_rule frame_pointer_64 = {
    .via = US_VIA_FP,
    .cfa = {.kind = US_PLACE_REG, .reg = RBP, .offset = 16},
    .pc = {.kind = US_PLACE_AT_CFA, .offset = -8},
    .regs = {[RBX].kind = US_PLACE_UNKNOWN,
             [RBP] = {.kind = US_PLACE_AT_CFA, .offset = -16},
             [R12... R15].kind = US_PLACE_UNKNOWN},
};

static const struct us_rule frame_pointer_32 = {
    .via = US_VIA_FP,
    .cfa = {.kind = US_PLACE_REG, .reg = EBP, .offset = 8},
    .pc = {.kind = US_PLACE_AT_CFA, .offset = -4},
    .regs = {[EBX].kind = US_PLACE_UNKNOWN,
             [EBP] = {.kind = US_PLACE_AT_CFA, .offset = -8},
             [ESI... EDI].kind = US_PLACE_UNKNOWN},
};

const struct us_arch us_x86_64 = {
    .name = "x86_64",
    .elf_machine = EM_X86_64,
    .word_size = 8,
    .sp = RSP,
    .fp = RBP,
    .lr = US_REG_NONE,
    .callee_saved = SAVED_64,
    .code_mask = UINT64_MAX,
    .sframe_abi = 3,
    .dwarf_register = dwarf_register_64,
    .dwarf_pc = RIP,
    .signal_rule = signal_rule_64,
    .signal_frame_rule = signal_frame_rule_64,
    .follows_clone = follows_clone,
    .frame_pointer_rule = &frame_pointer_64,
    .decoder = &us_x86_64_decoder,
    .got_register = US_REG_NONE,
    .layout = &layout,
    /* A 64-bit kernel refuses ds, es, fs and gs. */
    .sampling = {.user_mask = US_BIT_RANGE(0, 11) | US_BIT_RANGE(PERF_R8, PERF_R15),
                 .extended_mask = UINT64_MAX << PERF_XMM0,
                 .leaf_mask = LEAF_MASK,
                 .leaf_stack_bytes = 256},
    .chain = {.fp = RBP, .return_offset = 8},
    .compat = &us_i386,
};

const struct us_arch us_i386 = {
    .name = "i386",
    .elf_machine = EM_386,
    .word_size = 4,
    .sp = ESP,
    .fp = EBP,
    .lr = US_REG_NONE,
    .callee_saved = US_BIT(EBX) | US_BIT_RANGE(EBP, EDI),
    .code_mask = UINT32_MAX,
    .dwarf_register = dwarf_register_32,
    .dwarf_pc = EIP,
    .signal_rule = signal_rule_32,
    .signal_frame_rule = signal_frame_rule_32,
    .follows_clone = follows_clone,
    .frame_pointer_rule = &frame_pointer_32,
    .decoder = &us_i386_decoder,
    .got_register = EBX,
    .layout = &layout,
    /* Without the data segment registers, so that a 64-bit kernel accepts it too. */
    .sampling = {.user_mask = US_BIT_RANGE(0, 11), .leaf_mask = LEAF_MASK, .leaf_stack_bytes = 256},
    .chain = {.fp = EBP, .return_offset = 4},
};
