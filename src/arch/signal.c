#include "arch/signal.h"

#include "arch/insn.h"

static bool could_start_a_function(const struct us_arch *arch, struct us_bytes code, size_t offset)
{
    struct us_code position = {.arch = arch, .bytes = code, .offset = offset};
    struct us_insn insn;
    if (arch->has_thumb)
        return offset < code.size;
    return us_decode(&position, &insn) && !insn.padding && insn.flow != US_FLOW_TRAP;
}

int us_trampoline_position(const struct us_arch *arch, const struct us_trampoline *trampoline,
                           struct us_bytes code, size_t offset)
{
    size_t size = trampoline->size;
    if (offset > code.size)
        return -1;
    for (size_t into = 0; into <= size && into <= offset; into++) {
        size_t start = offset - into;
        if ((into < size && !(trampoline->starts >> into & 1)) || code.size - start < size ||
            code.data[start] != trampoline->bytes[0] ||
            memcmp(code.data + start, trampoline->bytes, size) != 0)
            continue;
        if (into < size || !could_start_a_function(arch, code, offset))
            return (int)into;
    }
    return -1;
}

static struct us_place saved_at(const struct us_arch *arch, struct us_saved_context context,
                                unsigned at)
{
    if (context.indirect)
        return (struct us_place){US_PLACE_AT_POINTER, arch->sp, context.offset, {(int32_t)at}};
    return (struct us_place){US_PLACE_AT_REG, arch->sp, context.offset + (int32_t)at, {0}};
}

void us_signal_begin(struct us_rule *rule, const struct us_arch *arch,
                     struct us_saved_context context, unsigned at)
{
    rule->via = US_VIA_SIGNAL;
    rule->signal_frame = true;
    rule->pc = saved_at(arch, context, at);
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++)
        rule->regs[reg].kind = US_PLACE_UNKNOWN;
}

void us_signal_saved(struct us_rule *rule, const struct us_arch *arch,
                     struct us_saved_context context, unsigned reg, unsigned at)
{
    rule->regs[reg] = saved_at(arch, context, at);
    if (reg == arch->sp)
        rule->cfa = rule->regs[reg];
}
