/* Holds the host's signal rule against real signal frames: a function takes its registers and
 * traps, and the handler must find the same values where the rule says that they are. */
#include "arch/arch.h"

#include <setjmp.h>
#include <signal.h>
#include <unspool/unwind.h>

enum { LONGEST_TRAMPOLINE = 12, TRAP_WITHIN = 16, MATCHES = 1, DIFFERS };

static struct unspool_regs before;
static sigjmp_buf escape;
static volatile bool realtime;
static volatile uintptr_t context_offset; /* in a real-time frame */

static uintptr_t fetch(const struct us_place *place, uintptr_t sp)
{
    uintptr_t word = *(const uintptr_t *)(sp + (uintptr_t)place->offset);
    return place->kind == US_PLACE_AT_POINTER
               ? *(const uintptr_t *)(word + (uintptr_t)place->addend)
               : word;
}

static bool frame_matches(uintptr_t trampoline, uintptr_t cfa)
{
    const struct us_arch *arch = us_arch_host();
    struct us_bytes code = {(const uint8_t *)(trampoline & (uintptr_t)arch->code_mask),
                            LONGEST_TRAMPOLINE};
#ifdef __powerpc64__
    /* qemu's trampoline lacks the kernel's first instruction, and its older versions put the
     * context 16 bytes further up than the kernel does. */
    static const uint32_t kernels[] = {0x38210080, 0x380000ac, 0x44000002};
    code.data = (const uint8_t *)kernels;
    cfa += context_offset - 128;
#endif
    struct us_rule rule = {0};
    if (!arch->signal_rule(arch, code, 0, &rule))
        return false;

    struct us_regs regs;
    if (!us_arch_import_own_regs(arch, before.mask, before.value, &regs))
        return false;
    uintptr_t sp = cfa - arch->cfa_bias;
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++) {
        bool kept = arch->callee_saved >> reg & 1 || reg == arch->sp || reg == arch->lr;
        if (kept && us_regs_has(&regs, reg) && fetch(&rule.regs[reg], sp) != regs.value[reg])
            return false;
    }
    /* qemu does not mark a plain frame as the kernel does. */
    struct us_memory stack = {sp, {(const uint8_t *)sp, 256}};
    struct us_rule by_contents = {0};
    if (arch->signal_page_rule && realtime &&
        (!arch->signal_page_rule(arch, &stack, sp, &by_contents) ||
         by_contents.pc.offset != rule.pc.offset))
        return false;
    return fetch(&rule.pc, sp) - (regs.pc & arch->code_mask) < TRAP_WITHIN;
}

static void on_trap(int number, siginfo_t *details, void *saved)
{
    (void)number;
    (void)details;
    if (realtime)
        context_offset = (uintptr_t)saved - (uintptr_t)__builtin_dwarf_cfa();
    bool matches =
        frame_matches((uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa());
    siglongjmp(escape, matches ? MATCHES : DIFFERS);
}

static __attribute__((noinline)) void trap(void)
{
    unspool_regs_load(&before);
    __builtin_trap();
}

static bool check(int flags)
{
    realtime = flags & SA_SIGINFO;
    struct sigaction action = {.sa_sigaction = on_trap, .sa_flags = flags};
    if (sigaction(SIGILL, &action, NULL) != 0 || sigaction(SIGTRAP, &action, NULL) != 0)
        return false;
    switch (sigsetjmp(escape, true)) {
    case 0:
        trap();
        return false;
    case MATCHES:
        return true;
    default:
        return false;
    }
}

int main(void)
{
    return !check(SA_SIGINFO) ? 2 : !check(0);
}
