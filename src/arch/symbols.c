#include "arch/symbols.h"

#include "arch/insn.h"

enum { LONGEST_STUB = 10 /* instructions */ };

/* What a register holds, and the start of the code that put it there. */
struct value {
    enum { UNKNOWN, CONSTANT, LOADED /* from `number` */ } kind;
    uint64_t number;
    uint64_t since;
};

struct run {
    struct value regs[US_REG_TEMP + 1];
    uint64_t lead_in; /* start of the landing pads and stores just before this instruction */
};

static struct value operand(const struct run *run, unsigned reg)
{
    if (reg == US_REG_NONE)
        return (struct value){CONSTANT, 0, run->lead_in};
    struct value value = reg <= US_REG_TEMP ? run->regs[reg] : (struct value){0};
    if (value.since > run->lead_in)
        value.since = run->lead_in;
    return value;
}

static struct value evaluate(const struct run *run, const struct us_effect *effect)
{
    struct value value = operand(run, effect->base);
    if (effect->op == US_OP_ADD && effect->value == 0)
        return value;
    if (value.kind != CONSTANT)
        return (struct value){0};
    if (effect->op == US_OP_ADD || effect->op == US_OP_LOAD) {
        value.number += (uint64_t)effect->value;
        value.kind = effect->op == US_OP_LOAD ? LOADED : CONSTANT;
        return value;
    }
    return (struct value){0};
}

/* Returns whether the instruction wrote a register. */
static bool execute(struct run *run, const struct us_insn *insn)
{
    bool wrote = insn->clobbers != 0;
    for (const struct us_effect *effect = insn->effects;
         effect < insn->effects + insn->effect_count; effect++) {
        if (effect->op == US_OP_STORE || effect->op == US_OP_SIGN || effect->reg > US_REG_TEMP)
            continue;
        run->regs[effect->reg] = evaluate(run, effect);
        wrote = true;
    }
    for (uint64_t left = insn->clobbers; left; left &= left - 1)
        run->regs[__builtin_ctzll(left)].kind = UNKNOWN;
    return wrote;
}

/* Reads up to the next change of flow. */
static bool read_run(struct us_stub_scan *scan, struct us_stub *stub)
{
    const struct us_arch *arch = scan->arch;
    struct run run = {.lead_in = scan->address + scan->offset};
    if (arch->got_register != US_REG_NONE && scan->got)
        run.regs[arch->got_register] =
            (struct value){CONSTANT, scan->got + arch->got_register_bias, UINT64_MAX};

    struct us_insn insn;
    unsigned count = 0;
    do {
        struct us_code code = {.arch = arch,
                               .bytes = scan->code,
                               .offset = scan->offset,
                               .address = scan->address + scan->offset};
        if (!us_decode(&code, &insn)) {
            scan->offset += arch->has_thumb ? 4 : arch->decoder->alignment;
            return false;
        }
        scan->offset += insn.length;
        if (execute(&run, &insn) || insn.padding)
            run.lead_in = code.address + insn.length;
        count += !insn.padding;
    } while (insn.flow == US_FLOW_NEXT);

    struct value target = operand(&run, insn.target_reg);
    /* RISC-V's stubs link through a scratch register, to tell the resolver who they are. */
    bool jumps = insn.flow == US_FLOW_JUMP || (insn.flow == US_FLOW_CALL && insn.link != arch->lr);
    if (!jumps || target.kind != LOADED || (arch->stubs_in_text && count > LONGEST_STUB))
        return false;
    uint64_t width = arch->word_size == 8 ? UINT64_MAX : UINT32_MAX;
    *stub = (struct us_stub){target.since, scan->address + scan->offset, target.number & width};
    return true;
}

bool us_next_stub(struct us_stub_scan *scan, struct us_stub *stub)
{
    while (scan->offset < scan->code.size)
        if (read_run(scan, stub))
            return true;
    return false;
}

size_t us_stub_length(const struct us_arch *arch, struct us_bytes code)
{
    struct us_code at = {.arch = arch, .bytes = code};
    struct us_insn insn;
    for (unsigned i = 0; i < LONGEST_STUB && us_decode(&at, &insn); i++) {
        at.offset += insn.length;
        if (insn.flow != US_FLOW_NEXT)
            return insn.flow == US_FLOW_JUMP && insn.target_reg != US_REG_NONE ? at.offset : 0;
    }
    return 0;
}
