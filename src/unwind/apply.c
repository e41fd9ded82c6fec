#include "unwind/apply.h"

#include "unwind/code/peek.h"
#include "unwind/expression.h"

enum {
    MAX_STALLS = 3,
    /* A rule that reaches further from SP was applied to a junk register. */
    MAX_FRAME_SIZE = 64 << 20,
    /* Slots this close beneath SP are in a red zone, or were popped. No dump holds them. */
    RED_ZONE_SIZE = 512,
};

static struct us_attempt outcome(enum us_outcome kind)
{
    return (struct us_attempt){.outcome = kind};
}

static bool is_past_dump(const struct us_walk *walk, uint64_t address)
{
    return address - walk->snapshot->stack.address >= walk->snapshot->stack.bytes.size;
}

static struct us_attempt truncated(const struct us_walk *walk, uint64_t last_word)
{
    uint64_t offset = last_word - walk->snapshot->stack.address;
    return (struct us_attempt){US_OUTCOME_TRUNCATED,
                               offset < UINT32_MAX ? offset + walk->snapshot->arch->word_size : 0};
}

static struct us_attempt explain(struct us_walk *walk, const struct us_activation *callee,
                                 const struct us_evaluation *frame, enum us_fault fault)
{
    if (fault == US_FAULT_REGISTER) {
        walk->lacked_register = true;
        /* Once the walk has left the dump, so have the slots of saved registers. */
        if (!callee->frame.exact && is_past_dump(walk, callee->floor))
            return truncated(walk, callee->floor);
        return outcome(US_OUTCOME_REGISTER);
    }
    if (fault == US_FAULT_MEMORY && frame->fault_address - callee->floor < MAX_FRAME_SIZE)
        return truncated(walk, frame->fault_address);
    if (fault == US_FAULT_MEMORY && callee->floor - frame->fault_address <= RED_ZONE_SIZE)
        return outcome(US_OUTCOME_REGISTER);
    return outcome(US_OUTCOME_NONSENSE);
}

/* A frame pointer that says nothing of SP points at the frame record, where a rule has the frame
 * pointer saved. That places the frame. */
static bool cfa_from_frame_record(const struct us_arch *arch, const struct us_rule *rule,
                                  const struct us_activation *callee, uint64_t *cfa)
{
    if (callee->frame.via != US_VIA_FP || rule->cfa.reg != arch->sp ||
        arch->frame_pointer_rule->regs[arch->sp].kind != US_PLACE_UNKNOWN ||
        !us_regs_has(&callee->regs, arch->fp) || rule->regs[arch->fp].kind != US_PLACE_AT_CFA)
        return false;
    *cfa = callee->regs.value[arch->fp] - (uint64_t)rule->regs[arch->fp].offset;
    return *cfa - (uint64_t)rule->cfa.offset - callee->floor < MAX_FRAME_SIZE;
}

static enum us_fault find_cfa(struct us_walk *walk, const struct us_rule *rule,
                              const struct us_activation *callee, struct us_evaluation *frame)
{
    enum us_fault fault = us_evaluate(frame, &rule->cfa, &frame->cfa);
    if (fault == US_FAULT_REGISTER && rule->cfa.kind == US_PLACE_REG) {
        walk->lacked_register = true;
        if (cfa_from_frame_record(frame->arch, rule, callee, &frame->cfa))
            fault = US_FAULT_NONE;
    }
    frame->has_cfa = true;
    return fault;
}

static void recover_registers(const struct us_rule *rule, struct us_evaluation *frame,
                              struct us_regs *regs)
{
    /* Registers that a call may clobber are kept too: a rule that uses one across a call knows
     * that this callee leaves it alone. */
    us_copy_regs(regs, frame->regs);
    for (unsigned i = 0; i < US_REG_COUNT; i++) {
        if (rule->regs[i].kind == US_PLACE_SAME)
            continue;
        regs->known &= ~(UINT64_C(1) << i);
        uint64_t value;
        if (rule->regs[i].kind != US_PLACE_UNKNOWN && !us_evaluate(frame, &rule->regs[i], &value))
            us_regs_set(regs, i, value);
    }
}

static bool makes_progress(const struct us_rule *rule, const struct us_activation *callee,
                           struct us_activation *caller)
{
    caller->stalls = caller->floor > callee->floor ? 0 : callee->stalls + 1;
    if (caller->stalls > MAX_STALLS)
        return false;
    /* A handler may run on a stack of its own. */
    if (rule->signal_frame)
        return caller->floor != callee->floor;
    /* Only a call that never returns is followed by the first instruction of its target. */
    if (caller->floor == callee->floor)
        return caller->frame.ip != callee->frame.ip || callee->frame.exact;
    return caller->floor > callee->floor;
}

/* A thunk fetches its return address, and returns. */
static bool may_be_in_thunk(const struct us_arch *arch, const struct us_frame *frame)
{
    struct us_module *module = us_frame_module(arch, frame);
    struct us_insn insn;
    if (!frame->exact || !module ||
        !us_code_decode_at(module, (struct us_position){frame->ip - frame->region->bias, false},
                           &insn))
        return false;
    const struct us_effect *effect = insn.effects;
    return insn.flow == US_FLOW_RETURN || (insn.effect_count && effect->op == US_OP_LOAD &&
                                           effect->base == arch->sp && !effect->value);
}

static enum us_outcome judge_address(struct us_walk *walk, const struct us_activation *callee,
                                     struct us_activation *caller)
{
    struct us_frame *frame = &caller->frame;
    /* A call may be the last instruction of its mapping, and a trampoline the first of its own. */
    frame->region = us_walk_region(walk, frame->ip - !frame->exact);
    if (!frame->exact && (!frame->region || frame->region->end == frame->ip)) {
        const struct us_region *next = us_walk_region(walk, frame->ip);
        if (next && (!frame->region || next->kind == US_REGION_SIGNAL_PAGE))
            frame->region = next;
    }
    if (!frame->region)
        return US_OUTCOME_UNMAPPED;
    if (frame->exact)
        return US_OUTCOME_CHECKED;
    if (!us_frame_module(walk->snapshot->arch, frame)) {
        /* A vDSO calls nothing outside itself, so only a signal handler returns into it. */
        frame->trampoline =
            frame->region->kind == US_REGION_SIGNAL_PAGE ||
            (frame->region->kind == US_REGION_NO_VDSO && frame->region != callee->frame.region);
        return US_OUTCOME_CHECKED;
    }
    unsigned flags = us_ask(walk->cache, frame, caller->isa, US_ASK_RULE)->flags;
    frame->trampoline = flags & (US_CACHED_TRAMPOLINE | US_CACHED_PLANTED);
    if (frame->trampoline || flags & US_CACHED_FOLLOWS_CALL ||
        (flags & US_CACHED_FOLLOWS_THUNK && may_be_in_thunk(walk->snapshot->arch, &callee->frame)))
        return US_OUTCOME_CHECKED;
    /* Go plants its outermost return address without a call. */
    return us_ask(walk->cache, frame, caller->isa, US_ASK_ROOT)->answer == US_ROOT_PLANTED
               ? US_OUTCOME_CHECKED
               : US_OUTCOME_NO_CALL;
}

struct us_attempt us_apply(struct us_walk *walk, const struct us_rule *rule,
                           const struct us_activation *callee, struct us_activation *caller)
{
    const struct us_snapshot *snapshot = walk->snapshot;
    const struct us_arch *arch = snapshot->arch;
    struct us_evaluation frame = {arch, &callee->regs, &snapshot->stack,
                                  .bias = callee->frame.region->bias};
    const struct us_place *sp = &rule->regs[arch->sp];
    uint64_t pc = 0;
    enum us_fault fault = find_cfa(walk, rule, callee, &frame);
    if (!fault)
        fault = us_evaluate(&frame, &rule->pc, &pc);
    caller->floor = frame.cfa;
    if (!fault && sp->kind != US_PLACE_SAME && sp->kind != US_PLACE_UNKNOWN)
        fault = us_evaluate(&frame, sp, &caller->floor);
    if (fault)
        return explain(walk, callee, &frame, fault);
    /* Code that reloads SP returns through a snapshot of all registers, which an exception may
     * have rewritten to describe some outer frame. */
    if (rule->via == US_VIA_CODE && caller->floor != frame.cfa)
        return outcome(US_OUTCOME_NONSENSE);

    struct us_regs *regs = &caller->regs;
    recover_registers(rule, &frame, regs);
    if (sp->kind == US_PLACE_SAME)
        us_regs_set(regs, arch->sp, frame.cfa);
    /* The call overwrote the link register, unless it linked through another one. */
    if (!rule->signal_frame && us_regs_has(regs, arch->lr) &&
        (rule->pc.kind != US_PLACE_REG || regs->value[arch->lr] == pc))
        regs->known &= ~(UINT64_C(1) << arch->lr);

    /* Whatever the rule says: hand-written tables leave out the signing. */
    regs->pc = arch->signs_returns ? us_strip_signature(snapshot, pc) : pc;
    caller->isa = rule->signal_frame && !(pc & 1) ? US_ISA_UNKNOWN : us_return_isa(arch, regs->pc);
    caller->frame = (struct us_frame){
        .ip = regs->pc & arch->code_mask,
        .via = rule->via,
        .exact = rule->signal_frame,
        .stack_offset = us_stack_offset(&snapshot->stack, caller->floor),
    };
    if (!caller->frame.ip && !rule->signal_frame)
        return outcome(US_OUTCOME_ZERO);
    if (!makes_progress(rule, callee, caller))
        return outcome(US_OUTCOME_NONSENSE);
    return outcome(judge_address(walk, callee, caller));
}
