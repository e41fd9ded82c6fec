#include "runtime/lookahead.h"

#include "arch/insn.h"

enum { LONGEST_INSTRUCTION = 16, STEPS_OF_AN_EPILOGUE = 8, BRANCHES_KEPT = 32 };

/* A register's value, the decoder's scratch register included. */
struct value {
    uint64_t number;
    bool known;
};

struct run {
    struct us_lookahead *ahead;
    struct value temp;
    struct value pushed; /* by the last instruction, wherever the stack is */
    uint64_t branches[BRANCHES_KEPT];
    size_t branch_count;
};

bool us_lookahead_read(const struct us_lookahead *ahead, uint64_t address, uint64_t *value)
{
    const struct us_arch *arch = ahead->snapshot->arch;
    size_t kept =
        ahead->store_count < US_LOOKAHEAD_STORES ? ahead->store_count : US_LOOKAHEAD_STORES;
    for (size_t age = 1; age <= kept; age++) {
        size_t slot = (ahead->store_count - age) % US_LOOKAHEAD_STORES;
        if (ahead->stores[slot].address == address) {
            *value = ahead->stores[slot].value;
            return ahead->stores[slot].known;
        }
    }
    return us_memory_read(&ahead->snapshot->stack, address, arch->word_size, arch->big_endian,
                          value);
}

static struct value get(const struct run *run, unsigned reg)
{
    if (reg == US_REG_TEMP)
        return run->temp;
    if (us_regs_has(&run->ahead->regs, reg))
        return (struct value){run->ahead->regs.value[reg], true};
    return (struct value){0, reg == US_REG_NONE};
}

static void set(struct run *run, unsigned reg, struct value value)
{
    if (reg == US_REG_TEMP)
        run->temp = value;
    else if (reg < US_REG_COUNT && value.known)
        us_regs_set(&run->ahead->regs, reg, value.number);
    else if (reg < US_REG_COUNT)
        run->ahead->regs.known &= ~(UINT64_C(1) << reg);
}

static void store(struct run *run, const struct us_effect *effect, uint64_t address)
{
    struct us_lookahead *ahead = run->ahead;
    struct value value = get(run, effect->reg);
    size_t slot = ahead->store_count++ % US_LOOKAHEAD_STORES;
    ahead->stores[slot].address = address;
    ahead->stores[slot].value = value.number;
    ahead->stores[slot].known = value.known && effect->reg != US_REG_NONE &&
                                effect->size == ahead->snapshot->arch->word_size;
}

static void apply(struct run *run, const struct us_effect *effect)
{
    const struct us_arch *arch = run->ahead->snapshot->arch;
    struct value result = get(run, effect->base);
    uint64_t operand = (uint64_t)effect->value;
    switch (effect->op) {
    case US_OP_ADD:
        result.number += operand;
        break;
    case US_OP_AND:
        result.number &= operand;
        break;
    case US_OP_LOAD:
        result.known = result.known && effect->size == arch->word_size &&
                       us_lookahead_read(run->ahead, result.number + operand, &result.number);
        break;
    case US_OP_STORE:
        if (effect->base == arch->sp && effect->size == arch->word_size)
            run->pushed = get(run, effect->reg);
        if (result.known && (effect->base == arch->sp || effect->base == arch->fp))
            store(run, effect, result.number + operand);
        return;
    case US_OP_LIMIT:
        return;
    default:
        result.known = false;
    }
    set(run, effect->reg, result);
    uint64_t bit = effect->reg < US_REG_COUNT ? UINT64_C(1) << effect->reg : 0;
    run->ahead->loaded = (run->ahead->loaded & ~bit) | (effect->op == US_OP_LOAD ? bit : 0);
}

/* False for a trap too. */
static bool decode(const struct us_lookahead *ahead, uint64_t pc, struct us_insn *insn)
{
    uint8_t bytes[LONGEST_INSTRUCTION];
    if (pc < ahead->start || pc >= ahead->end)
        return false;
    size_t size = ahead->end - pc < sizeof bytes ? (size_t)(ahead->end - pc) : sizeof bytes;
    struct us_code code = {.arch = ahead->snapshot->arch, .bytes = {bytes, size}, .address = pc};
    return us_remote_read_lasting(ahead->remote, pc, bytes, size, ahead->found_at) &&
           us_decode(&code, insn) && insn->flow != US_FLOW_TRAP;
}

/* Every path has the same frame, so any will do. A branch goes the other way the second time
 * that it is met, which leaves loops; but never into the trap of a failed check. */
static bool is_its_turn(struct run *run, uint64_t address)
{
    for (size_t i = 0; i < run->branch_count && i < BRANCHES_KEPT; i++)
        if (run->branches[i] == address) {
            run->branches[i] = 0;
            return !run->ahead->branches_first;
        }
    run->branches[run->branch_count++ % BRANCHES_KEPT] = address;
    return run->ahead->branches_first;
}

static bool takes_branch(struct run *run, uint64_t address, const struct us_insn *branch)
{
    struct us_insn next;
    bool takes = is_its_turn(run, address);
    return decode(run->ahead, takes ? branch->target : address + branch->length, &next) ? takes
                                                                                        : !takes;
}

/* Returns what the instruction shows of the frame, if anything. */
static enum us_lookahead_end execute(struct run *run, const struct us_insn *insn)
{
    const struct us_arch *arch = run->ahead->snapshot->arch;
    enum us_lookahead_end shown = insn->flow == US_FLOW_CALL && !run->ahead->passes_calls
                                      ? US_AHEAD_FRAMED
                                      : US_AHEAD_UNDECIDED;
    run->temp.known = run->pushed.known = false;
    for (const struct us_effect *effect = insn->effects;
         effect < insn->effects + insn->effect_count; effect++) {
        if (insn->condition == US_ALWAYS)
            apply(run, effect);
        else if (effect->op != US_OP_STORE)
            set(run, effect->reg, (struct value){0});
        if (effect->reg == arch->fp && effect->op != US_OP_STORE)
            shown = effect->op == US_OP_ADD && effect->base == arch->sp ? US_AHEAD_ENTERED
                                                                        : US_AHEAD_FRAMED;
    }
    run->ahead->regs.known &= ~insn->clobbers;
    run->temp.known &= !(insn->clobbers >> US_REG_TEMP & 1);
    if (insn->flow == US_FLOW_CALL)
        run->ahead->regs.known &= arch->callee_saved | UINT64_C(1) << arch->sp;
    return shown;
}

enum us_lookahead_end us_look_ahead(struct us_lookahead *ahead, const struct us_regs *regs)
{
    const struct us_arch *arch = ahead->snapshot->arch;
    struct run run = {.ahead = ahead};
    struct us_insn insn;
    ahead->regs = *regs;
    ahead->highest_sp = regs->value[arch->sp];
    unsigned limit = ahead->steps;
    for (; ahead->regs.pc != ahead->until; ahead->taken++) {
        if (ahead->taken >= limit || !decode(ahead, ahead->regs.pc, &insn))
            return US_AHEAD_UNDECIDED;
        struct value pushed = run.pushed;
        enum us_lookahead_end shown = execute(&run, &insn);
        bool has_sp = us_regs_has(&ahead->regs, arch->sp);
        if ((shown == US_AHEAD_ENTERED && ahead->stops_at_entry && has_sp) ||
            (shown == US_AHEAD_FRAMED && ahead->stops_if_framed))
            return shown;
        ahead->has_returned = insn.flow == US_FLOW_RETURN;
        /* Without SP, it can still be shown that there is a frame, or where a return goes. */
        if (!has_sp && ahead->stops_if_framed && ahead->has_returned && pushed.known) {
            ahead->regs.pc = pushed.number;
            return US_AHEAD_LEFT;
        }
        if (!has_sp &&
            (!ahead->stops_if_framed || shown == US_AHEAD_ENTERED || insn.flow == US_FLOW_RETURN ||
             (insn.flow == US_FLOW_JUMP && insn.target_reg != US_REG_NONE)))
            return US_AHEAD_UNDECIDED;
        if (has_sp && ahead->regs.value[arch->sp] > ahead->highest_sp) {
            ahead->highest_sp = ahead->regs.value[arch->sp];
            if (ahead->taken + STEPS_OF_AN_EPILOGUE > limit && ahead->taken < 2 * ahead->steps)
                limit = ahead->taken + STEPS_OF_AN_EPILOGUE;
        }
        uint64_t pc = ahead->regs.pc;
        ahead->regs.pc += insn.length;
        if (insn.flow != US_FLOW_JUMP && insn.flow != US_FLOW_RETURN)
            continue;
        if (insn.target_reg != US_REG_NONE) {
            struct value target = get(&run, insn.target_reg);
            ahead->regs.pc = target.number;
            ahead->regs.value[arch->sp] += insn.popped;
            return target.known ? US_AHEAD_LEFT : US_AHEAD_LOST;
        }
        bool inside = insn.target >= ahead->start && insn.target < ahead->end;
        if (insn.condition == US_ALWAYS || (inside && takes_branch(&run, pc, &insn)))
            ahead->regs.pc = insn.target;
        if (insn.condition == US_ALWAYS && !inside)
            return US_AHEAD_JUMPED;
    }
    return US_AHEAD_ARRIVED;
}

bool us_remote_follows_call(struct us_remote *remote, const struct us_arch *arch, uint64_t address)
{
    uint8_t bytes[LONGEST_INSTRUCTION];
    struct us_code code = {arch, {bytes, sizeof bytes}, sizeof bytes, .address = address};
    return us_remote_read(remote, address - sizeof bytes, bytes, sizeof bytes) &&
           arch->decoder->follows_call(&code);
}
