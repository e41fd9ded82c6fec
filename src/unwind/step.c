/* Decides among a table, the code and the frame pointer by what each makes of this stack. */
#include "unwind/step.h"

#include "unwind/entry_search.h"
#include "unwind/frame_pointer.h"
#include "unwind/generated.h"

enum { MAX_SIGNAL_FRAME = 128 << 10 }; /* with the largest vector and matrix state */
enum { MAX_HAND_WRITTEN_FRAME = 64 };

static enum us_stepped stop(struct us_walk *walk, enum us_end end)
{
    walk->end = end;
    return US_STEP_ENDED;
}

static enum us_stepped fail(struct us_walk *walk, struct us_attempt attempt, enum us_end otherwise)
{
    if (attempt.outcome == US_OUTCOME_TRUNCATED) {
        walk->dump_needed = attempt.dump_needed;
        return stop(walk, US_END_STACK_TRUNCATED);
    }
    return stop(walk, attempt.outcome == US_OUTCOME_REGISTER ? US_END_UNKNOWN_REGISTER : otherwise);
}

static bool has_caller(struct us_attempt attempt)
{
    return attempt.outcome <= US_OUTCOME_UNMAPPED;
}

static bool same_caller(const struct us_activation *left, const struct us_activation *right)
{
    return left->frame.ip == right->frame.ip && left->floor == right->floor;
}

/* Walks a frame that no rule describes. Fails with `end`. */
static enum us_stepped step_by_frame_pointer(struct us_walk *walk,
                                             const struct us_activation *callee,
                                             struct us_activation *caller, enum us_end end)
{
    bool needs_trial = false;
    struct us_attempt attempt = us_follow_frame_pointer(walk, callee, caller, &needs_trial);
    if (attempt.outcome == US_OUTCOME_CHECKED) {
        walk->end = end;
        return needs_trial ? US_STEP_GUESSED : US_STEP_FOUND;
    }
    /* Junk in the register may point past the dump too, so the dump gets the blame only where a
     * frame pointer is to be expected. */
    bool expected = callee->frame.via == US_VIA_FP || us_has_back_chain(walk->snapshot->arch) ||
                    callee->frame.region->kind == US_REGION_ANONYMOUS;
    if (attempt.outcome == US_OUTCOME_TRUNCATED && expected && end > US_END_STACK_TRUNCATED)
        return fail(walk, attempt, end);
    return stop(walk, end);
}

/* A register that holds the CFA is lost, or holds junk, when a leaf has saved it below SP and
 * reused it. The back chain gives the same CFA. */
static struct us_attempt try_back_chain(struct us_walk *walk, struct us_rule *rule,
                                        const struct us_activation *callee,
                                        struct us_activation *caller)
{
    rule->cfa = walk->snapshot->arch->frame_pointer_rule->cfa;
    rule->via = US_VIA_FP;
    return us_apply(walk, rule, callee, caller);
}

static struct us_attempt try_code(struct us_walk *walk, const struct us_activation *callee,
                                  struct us_activation *caller, bool *has_opinion)
{
    const struct us_cached *entry = us_ask(walk->cache, &callee->frame, callee->isa, US_ASK_CODE);
    *has_opinion = entry->answer == US_FOUND;
    if (!*has_opinion)
        return (struct us_attempt){.outcome = US_OUTCOME_NONSENSE};
    struct us_rule rule;
    us_cache_rule(walk->cache, entry, &rule);
    return us_apply(walk, &rule, callee, caller);
}

/* Whether a table's word is enough for a caller that failed the checks. Coroutines start with a
 * return address that follows no call, and the record of a mapping can be lost. */
static bool is_vouched_for(const struct us_walk *walk, struct us_attempt attempt,
                           const struct us_activation *callee, const struct us_activation *caller)
{
    const struct us_frame *frame = &caller->frame;
    if (!has_caller(attempt) || frame->via == US_VIA_CODE || frame->via == US_VIA_FP ||
        callee->frame.via == US_VIA_FP)
        return false;
    return attempt.outcome == US_OUTCOME_NO_CALL || us_could_be_code(walk->snapshot, frame->ip);
}

/* Hand-written tables miss a push or a pop here and there, as in glibc's string routines for i386.
 */
static bool try_one_word_off(struct us_walk *walk, const struct us_rule *rule,
                             const struct us_activation *callee, struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    if (!callee->frame.exact || arch->lr != US_REG_NONE || rule->cfa.kind != US_PLACE_REG ||
        rule->cfa.reg != arch->sp || rule->cfa.offset > MAX_HAND_WRITTEN_FRAME ||
        rule->cfa.offset < arch->word_size)
        return false;
    struct us_rule other = *rule;
    other.via = US_VIA_FP;
    for (int words = -1; words <= 1; words += 2) {
        other.cfa.offset = rule->cfa.offset + words * arch->word_size;
        if (us_apply(walk, &other, callee, caller).outcome == US_OUTCOME_CHECKED &&
            !us_skips_a_frame(arch, callee, caller))
            return true;
    }
    return false;
}

/* Whether to go on to `caller` after a table's `attempt`. Where the table is disputed or fails the
 * checks, the code is read too, and what it gives may replace `caller` and `attempt`. */
static bool review_table(struct us_walk *walk, const struct us_rule *rule, bool disputed,
                         const struct us_activation *callee, struct us_activation *caller,
                         struct us_attempt *attempt)
{
    bool checked = attempt->outcome == US_OUTCOME_CHECKED;
    if (!disputed && (checked || attempt->outcome == US_OUTCOME_TRUNCATED))
        return checked;

    bool has_opinion;
    struct us_activation other;
    struct us_attempt second = try_code(walk, callee, &other, &has_opinion);
    bool agree = has_caller(*attempt) && has_caller(second) && same_caller(caller, &other);
    if ((second.outcome == US_OUTCOME_CHECKED && !agree) ||
        (!checked && try_one_word_off(walk, rule, callee, &other))) {
        *caller = other;
        return true;
    }
    if (disputed && second.outcome == US_OUTCOME_TRUNCATED) {
        *attempt = second;
        return false;
    }
    return checked || ((agree || !has_opinion) && is_vouched_for(walk, *attempt, callee, caller));
}

/* At an exact PC, the code may show no more than a jump that could be a tail call. */
static bool is_guess(struct us_walk *walk, const struct us_activation *frame)
{
    return frame->frame.exact &&
           us_ask(walk->cache, &frame->frame, frame->isa, US_ASK_RULE)->via == US_VIA_CODE;
}

/* `attempt` is how the frame's own rule failed. */
static bool is_root(struct us_walk *walk, const struct us_activation *callee,
                    struct us_attempt attempt, const struct us_activation *caller)
{
    enum us_root evidence = us_ask(walk->cache, &callee->frame, callee->isa, US_ASK_ROOT)->answer;
    if (evidence >= US_ROOT_YES)
        return true;
    if (attempt.outcome == US_OUTCOME_ZERO)
        return evidence != US_ROOT_NO ||
               (!is_guess(walk, callee) &&
                us_is_initial_stack(walk->snapshot->arch, &walk->snapshot->stack, caller->floor));
    return evidence == US_ROOT_IF_STUCK && attempt.outcome != US_OUTCOME_TRUNCATED;
}

/* Where the register that holds the CFA is lost, as in a system call on MIPS, the prologue places
 * a frame of fixed size from SP. It must agree with `rule` on the return address. */
static bool try_fixed_frame(struct us_walk *walk, const struct us_rule *rule,
                            const struct us_activation *callee, struct us_activation *caller)
{
    const struct us_cached *entry =
        us_ask_entry(walk->cache, &callee->frame, callee->isa, US_GUESS_THE_ENTRY);
    if (!entry || entry->answer != US_FOUND)
        return false;
    struct us_rule other;
    us_cache_rule(walk->cache, entry, &other);
    return other.cfa.kind == US_PLACE_REG && other.cfa.reg == walk->snapshot->arch->sp &&
           other.pc.kind == rule->pc.kind && other.pc.offset == rule->pc.offset &&
           us_apply(walk, &other, callee, caller).outcome == US_OUTCOME_CHECKED;
}

/* Follows the frame's own rule. On failure, `attempt` says how it went. */
static bool step_by_rule(struct us_walk *walk, struct us_rule *rule, bool disputed,
                         const struct us_activation *callee, struct us_activation *caller,
                         struct us_attempt *attempt)
{
    const struct us_arch *arch = walk->snapshot->arch;
    *attempt = us_apply(walk, rule, callee, caller);
    if (rule->signal_frame)
        return has_caller(*attempt);
    bool found = rule->via == US_VIA_CODE
                     ? attempt->outcome == US_OUTCOME_CHECKED
                     : review_table(walk, rule, disputed, callee, caller, attempt);
    /* Without SP the rule has leaned on the frame pointer, which may be an outer frame's. */
    if (found && !us_regs_has(&callee->regs, arch->sp) && us_skips_a_frame(arch, callee, caller)) {
        attempt->outcome = US_OUTCOME_REGISTER;
        return false;
    }
    if (found || rule->cfa.kind != US_PLACE_REG || rule->cfa.reg == arch->sp)
        return found;
    bool is_lost = !us_regs_has(&callee->regs, rule->cfa.reg);
    if (!us_has_back_chain(arch))
        return is_lost && arch->lr != US_REG_NONE && try_fixed_frame(walk, rule, callee, caller);
    /* At an exact PC the register is as it was sampled, and SP may be between two frames. */
    if (!is_lost && callee->frame.exact)
        return false;
    *attempt = try_back_chain(walk, rule, callee, caller);
    return attempt->outcome == US_OUTCOME_CHECKED;
}

static enum us_stepped step_in_binary(struct us_walk *walk, const struct us_activation *callee,
                                      struct us_activation *caller)
{
    const struct us_cached entry = *us_ask(walk->cache, &callee->frame, callee->isa, US_ASK_RULE);
    bool has_table = entry.answer == US_FOUND && entry.via != US_VIA_CODE;
    enum us_end end =
        has_table || entry.answer == US_MALFORMED ? US_END_BAD_UNWIND_INFO : US_END_NO_UNWIND_INFO;
    struct us_attempt attempt = {.outcome = US_OUTCOME_NONSENSE};
    bool is_doubtful = false;
    if (entry.answer == US_FOUND && !(entry.flags & US_CACHED_OUTERMOST)) {
        struct us_rule rule;
        us_cache_rule(walk->cache, &entry, &rule);
        is_doubtful = rule.doubtful;
        if (rule.switched_stack)
            return stop(walk, US_END_STACK_TRUNCATED);
        if (!has_table && is_doubtful && callee->frame.exact &&
            us_step_from_called_entry(walk, callee, true, caller))
            return US_STEP_FOUND;
        if (step_by_rule(walk, &rule, entry.flags & US_CACHED_DISPUTED, callee, caller, &attempt))
            return US_STEP_FOUND;
    }
    /* A guessed rule may come upon a zero by chance. So may one that has read on from a call that
     * never returns, where arguments are pushed. */
    bool doubts_zero = (is_doubtful || walk->snapshot->arch->lr == US_REG_NONE) &&
                       attempt.outcome == US_OUTCOME_ZERO;
    bool at_root = is_root(walk, callee, attempt, caller);
    if (!has_table && (!at_root || doubts_zero) &&
        (attempt.outcome != US_OUTCOME_TRUNCATED || is_doubtful) &&
        us_step_from_called_entry(walk, callee, false, caller))
        return US_STEP_FOUND;
    if (at_root)
        return stop(walk, US_END_ROOT);
    if (has_table || attempt.outcome == US_OUTCOME_TRUNCATED) {
        fail(walk, attempt, end);
        bool is_refuted = walk->end == US_END_BAD_UNWIND_INFO &&
                          attempt.outcome != US_OUTCOME_ZERO &&
                          !(entry.flags & US_CACHED_OUTERMOST);
        return is_refuted && us_overrule_by_frame_pointer(walk, callee, caller) ? US_STEP_GUESSED
                                                                                : US_STEP_ENDED;
    }
    if (attempt.outcome == US_OUTCOME_REGISTER)
        end = US_END_UNKNOWN_REGISTER;
    enum us_stepped stepped = step_by_frame_pointer(walk, callee, caller, end);
    return stepped == US_STEP_ENDED ? US_STEP_UNDESCRIBED : stepped;
}

static enum us_stepped step_in_signal_page(struct us_walk *walk, const struct us_activation *callee,
                                           struct us_activation *caller)
{
    const struct us_snapshot *snapshot = walk->snapshot;
    const struct us_arch *arch = snapshot->arch;
    struct us_rule rule = {0};
    if (callee->floor - snapshot->stack.address >= snapshot->stack.bytes.size)
        return stop(walk, US_END_STACK_TRUNCATED);
    if (!arch->signal_page_rule ||
        !arch->signal_page_rule(arch, &snapshot->stack, callee->floor, &rule))
        return stop(walk, US_END_NO_UNWIND_INFO);
    struct us_attempt attempt = us_apply(walk, &rule, callee, caller);
    return attempt.outcome == US_OUTCOME_CHECKED ? US_STEP_FOUND
                                                 : fail(walk, attempt, US_END_NO_UNWIND_INFO);
}

/* For a signal trampoline whose code we lack: finds the layout of frame that fits the stack. */
static bool find_signal_frame(struct us_walk *walk, const struct us_activation *callee,
                              struct us_activation *caller)
{
    const struct us_arch *arch = walk->snapshot->arch;
    unsigned fitting = 0;
    for (unsigned layout = 0;; layout++) {
        struct us_rule rule = {0};
        struct us_activation candidate;
        if (!arch->signal_frame_rule(arch, layout, &rule))
            return fitting == 1;
        if (us_apply(walk, &rule, callee, &candidate).outcome != US_OUTCOME_CHECKED)
            continue;
        *caller = candidate;
        if (caller->floor - callee->floor <= MAX_SIGNAL_FRAME)
            return true;
        /* The handler had its own stack, or the PC only happens to be mapped. */
        fitting++;
    }
}

/* A handler's return leaves the trampoline's address in the link register. A call within the vDSO
 * does the like, but no signal frame fits its stack. */
static bool may_be_in_trampoline(const struct us_arch *arch, const struct us_activation *callee)
{
    enum { LONGEST_TRAMPOLINE = 16 };
    return callee->frame.exact && us_regs_has(&callee->regs, arch->lr) &&
           callee->frame.ip - callee->regs.value[arch->lr] <= LONGEST_TRAMPOLINE;
}

static enum us_stepped step_in_missing_vdso(struct us_walk *walk,
                                            const struct us_activation *callee,
                                            struct us_activation *caller)
{
    if (callee->frame.trampoline)
        return find_signal_frame(walk, callee, caller) ? US_STEP_FOUND
                                                       : stop(walk, US_END_NO_BINARY);
    if (may_be_in_trampoline(walk->snapshot->arch, callee) &&
        find_signal_frame(walk, callee, caller))
        return US_STEP_FOUND;
    return step_by_frame_pointer(walk, callee, caller, US_END_NO_BINARY);
}

enum us_stepped us_step(struct us_walk *walk, const struct us_activation *callee,
                        struct us_activation *caller)
{
    walk->dump_needed = 0;
    if (!callee->frame.region)
        return stop(walk, US_END_UNMAPPED);
    if (us_frame_module(walk->snapshot->arch, &callee->frame))
        return step_in_binary(walk, callee, caller);
    switch (callee->frame.region->kind) {
    case US_REGION_SIGNAL_PAGE:
        return step_in_signal_page(walk, callee, caller);
    case US_REGION_NO_VDSO:
        return step_in_missing_vdso(walk, callee, caller);
    case US_REGION_ANONYMOUS:
        if (us_step_as_told(walk, callee, caller))
            return US_STEP_FOUND;
        return step_by_frame_pointer(walk, callee, caller, US_END_NO_UNWIND_INFO);
    case US_REGION_NO_BINARY:
        return step_by_frame_pointer(walk, callee, caller, US_END_NO_BINARY);
    default:
        return step_by_frame_pointer(walk, callee, caller, US_END_WRONG_BINARY);
    }
}
