/* s390x. Floating-point registers are tracked because leaves park general registers in them. */
#include "arch/describe.h"

enum { FP = 11, LR = 14, SP, FIRST_FLOAT, REGISTERS = 32 };
enum { PERF_PC = 33, DWARF_PSW_ADDRESS = 65 };

static const char *const names[] = {US_TEN_NAMES("r"),
                                    "r10",
                                    "r11",
                                    "r12",
                                    "r13",
                                    "r14",
                                    "r15",
                                    US_TEN_NAMES("fp"),
                                    "fp10",
                                    "fp11",
                                    "fp12",
                                    "fp13",
                                    "fp14",
                                    "fp15",
                                    "mask",
                                    "pc"};

static uint8_t dwarf_register(uint64_t number)
{
    return number < REGISTERS ? (uint8_t)number : US_REG_NONE;
}

/* DWARF numbers f0 to f15 in an order of its own. */
static const struct us_slots slots = {
    US_BIT_RANGE(0, REGISTERS - 1),
    {US_0_TO_12, 13, LR, SP, 16, 20, 17, 21, 18, 22, 19, 23, 24, 28, 25, 29, 26, 30, 27, 31}};

static const struct us_layout layout = {.names = names,
                                        .name_count = US_COUNT_OF(names),
                                        .upper_case = true,
                                        .pc_bit = PERF_PC,
                                        .wide = &slots,
                                        .narrow = &slots};

static bool signal_frame_rule(const struct us_arch *arch, unsigned index, struct us_rule *rule)
{
    static const struct us_saved_context contexts[] = {
        [US_SIGNAL_PLAIN] = {.offset = 168, .indirect = true},
        [US_SIGNAL_REALTIME] = {.offset = 336}};
    enum { SAVED_PC = 8, SAVED_GENERAL = 16, SAVED_FLOATS = 216 };
    if (index >= US_COUNT_OF(contexts))
        return false;
    struct us_saved_context context = contexts[index];
    us_signal_begin(rule, arch, context, SAVED_PC);
    for (unsigned i = 0; i < FIRST_FLOAT; i++) {
        us_signal_saved(rule, arch, context, i, SAVED_GENERAL + 8 * i);
        us_signal_saved(rule, arch, context, slots.slot[FIRST_FLOAT + i], SAVED_FLOATS + 8 * i);
    }
    return true;
}

static bool signal_rule(const struct us_arch *arch, struct us_bytes code, size_t offset,
                        struct us_rule *rule)
{
    /* svc 119, and svc 173 */
    static const struct us_trampoline plain = {{0x0a, 119}, 2, 1};
    static const struct us_trampoline realtime = {{0x0a, 173}, 2, 1};
    if (us_trampoline_position(arch, &realtime, code, offset) >= 0)
        return signal_frame_rule(arch, US_SIGNAL_REALTIME, rule);
    return us_trampoline_position(arch, &plain, code, offset) >= 0 &&
           signal_frame_rule(arch, US_SIGNAL_PLAIN, rule);
}

static bool follows_clone(const struct us_arch *arch, struct us_bytes code, size_t offset)
{
    /* svc 120, which is its own load; or lghi %r1, 120 or 435 and svc 0 */
    static const struct us_clone_code clone = {
        2,
        {{2, {0x0a, 120}}, {4, {US_BE32(0xa7190078)}}, {4, {US_BE32(0xa71901b3)}}},
        {{2, {0x0a, 120}}, {2, {0x0a, 0}}}};
    (void)arch;
    return us_follows_clone(&clone, code, offset);
}

/* Only -mbackchain keeps a back chain, so there is no frame-pointer rule. */
const struct us_arch us_s390x = {
    .name = "s390x",
    .elf_machine = EM_S390,
    .word_size = 8,
    .big_endian = true,
    .sp = SP,
    .fp = FP,
    .lr = LR,
    .callee_saved = US_BIT_RANGE(6, 13) | US_BIT_RANGE(24, 31),
    .code_mask = UINT64_MAX,
    .caller_save_area = true,
    .cfa_bias = 160,
    .returns_through_lr = true,
    .sframe_abi = 4,
    .dwarf_register = dwarf_register,
    .dwarf_pc = DWARF_PSW_ADDRESS,
    .signal_rule = signal_rule,
    .signal_frame_rule = signal_frame_rule,
    .follows_clone = follows_clone,
    .decoder = &us_s390_decoder,
    .got_register = US_REG_NONE,
    .layout = &layout,
    .sampling = {.user_mask = US_BIT_RANGE(0, PERF_PC),
                 .leaf_mask = US_BIT_RANGE(LR, SP) | US_BIT(PERF_PC),
                 .leaf_stack_bytes = 160},
    .chain = {.fp = US_REG_NONE, .rarely_kept = true},
};
