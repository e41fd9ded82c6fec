/* Follows a function from its entry to the site, for sites from which no return can be reached.
 * Where the entry's registers have got to by then is the rule. */
#include "unwind/code/code.h"

enum { ENTRY_STEPS = 16000, MAX_REALIGNED = 1 << 20 };

void us_code_entry_rule(const struct us_arch *arch, struct us_rule *rule)
{
    *rule = (struct us_rule){
        .via = US_VIA_CODE,
        .cfa = {.kind = US_PLACE_REG, .reg = arch->sp, .offset = us_code_entry_cfa(arch)},
        .pc = {.kind = US_PLACE_REG, .reg = arch->lr},
    };
    if (arch->lr == US_REG_NONE)
        rule->pc = (struct us_place){.kind = US_PLACE_AT_CFA, .offset = -arch->word_size};
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++)
        if (reg != arch->sp && !us_code_is_preserved(arch, reg))
            rule->regs[reg].kind = US_PLACE_UNKNOWN;
}

/* Where the value that `reg` had at the entry is now. A saved copy comes first, since other paths
 * to the site may have changed the register. */
static struct us_place find_initial(const struct us_arch *arch, const struct us_machine *machine,
                                    unsigned reg, bool in_call)
{
    struct us_value sp = machine->regs[arch->sp];
    for (unsigned i = 0; i < machine->slot_count; i++) {
        const struct us_slot *slot = &machine->slots[i];
        if (slot->base == arch->sp && us_value_is_initial(slot->value, reg) &&
            (!us_value_is_from(sp, arch->sp) || slot->offset >= sp.offset) &&
            slot->offset > INT32_MIN / 2)
            return (struct us_place){.kind = US_PLACE_AT_CFA,
                                     .offset = slot->offset - us_code_entry_cfa(arch)};
    }
    for (unsigned i = 0; i < US_REG_COUNT; i++) {
        unsigned holder = (reg + i) % US_REG_COUNT;
        if (us_value_is_initial(machine->regs[holder], reg) &&
            (!in_call || us_code_is_preserved(arch, holder)))
            return (struct us_place){.kind = US_PLACE_REG, .reg = (uint8_t)holder};
    }
    return (struct us_place){.kind = US_PLACE_UNKNOWN};
}

static struct us_place cfa_by(const struct us_arch *arch, const struct us_machine *machine,
                              unsigned reg)
{
    struct us_value value = machine->regs[reg];
    if (!us_value_is_from(value, arch->sp) || value.offset > 0 || value.offset < INT32_MIN / 2)
        return (struct us_place){.kind = US_PLACE_UNKNOWN};
    return (struct us_place){.kind = US_PLACE_REG,
                             .reg = (uint8_t)reg,
                             .offset = us_code_entry_cfa(arch) - (int32_t)value.offset};
}

/* Whether the frame holds every register, as one does that hands its state to an unwinder. The
 * callee may rewrite it all, return address included, and the copy of SP is what shows that. */
static bool holds_snapshot(const struct us_arch *arch, const struct us_machine *machine)
{
    bool holds = us_machine_has_stored(machine, arch->sp) && !arch->caller_save_area &&
                 arch->lr != US_REG_NONE;
    for (unsigned reg = 0; reg < US_REG_COUNT && holds; reg++)
        holds = !us_code_is_preserved(arch, reg) || us_machine_has_stored(machine, reg);
    return holds;
}

/* The rule at the end of one path from the entry. */
struct arrival {
    bool found;
    bool passed_calls, misaligned;
    struct us_position last_return;
    struct us_rule rule;
    struct us_place cfa_by_frame_pointer;
};

static bool is_near(int64_t offset)
{
    return offset > -MAX_REALIGNED && offset < MAX_REALIGNED;
}

/* What `reg` began with, as saved in the realigned frame that `fp` points into. */
static struct us_place in_realigned_frame(const struct us_machine *machine, unsigned fp,
                                          unsigned reg)
{
    struct us_value base = machine->regs[fp];
    for (unsigned i = machine->slot_count; i-- > 0;) {
        const struct us_slot *slot = &machine->slots[i];
        if (us_value_is_from(base, slot->base) && us_value_is_from(slot->value, reg) &&
            is_near(base.offset) && is_near(slot->offset) && is_near(slot->value.offset))
            return (struct us_place){.kind = US_PLACE_AT_REG,
                                     .reg = (uint8_t)fp,
                                     .offset = slot->offset - (int32_t)base.offset,
                                     .addend = -(int32_t)slot->value.offset};
    }
    return (struct us_place){.kind = US_PLACE_UNKNOWN};
}

/* GCC may realign the stack before it sets the frame pointer, and keep the old SP in the frame. */
static void place_realigned_frame(const struct us_arch *arch, const struct us_machine *machine,
                                  struct us_rule *rule)
{
    rule->cfa = in_realigned_frame(machine, arch->fp, arch->sp);
    rule->cfa.addend += us_code_entry_cfa(arch);
    for (unsigned reg = 0; reg < US_REG_COUNT && rule->cfa.kind == US_PLACE_UNKNOWN; reg++)
        if (us_value_is_from(machine->regs[reg], arch->sp) &&
            machine->regs[reg].offset == us_code_entry_cfa(arch))
            rule->cfa = (struct us_place){.kind = US_PLACE_REG, .reg = (uint8_t)reg};
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++)
        if (us_code_is_preserved(arch, reg) && rule->regs[reg].kind == US_PLACE_UNKNOWN)
            rule->regs[reg] = in_realigned_frame(machine, arch->fp, reg);
}

static void arrive(const struct us_arch *arch, const struct us_path *path, bool in_call,
                   struct arrival *arrival)
{
    const struct us_machine *machine = &path->machine;
    struct us_rule *rule = &arrival->rule;
    us_code_entry_rule(arch, rule);
    rule->signed_return = machine->signs_return;
    arrival->cfa_by_frame_pointer =
        cfa_by(arch, machine, us_code_frame_pointer(arch, path->at.compact));
    rule->cfa = cfa_by(arch, machine, arch->sp);
    if (machine->moved_stacks > 0 && rule->cfa.kind == US_PLACE_UNKNOWN)
        rule->cfa = arrival->cfa_by_frame_pointer;
    if (arch->lr != US_REG_NONE)
        rule->pc = find_initial(arch, machine, arch->lr, in_call);
    for (unsigned reg = 0; reg < US_REG_COUNT; reg++) {
        if (!us_code_is_preserved(arch, reg))
            continue;
        struct us_place place = find_initial(arch, machine, reg, in_call);
        if (place.kind != US_PLACE_REG || place.reg != reg)
            rule->regs[reg] = place;
    }
    if (machine->moved_stacks > 0 && rule->cfa.kind == US_PLACE_UNKNOWN) {
        if (us_has_back_chain(arch))
            rule->cfa = arch->frame_pointer_rule->cfa;
        else if (arch->lr == US_REG_NONE)
            place_realigned_frame(arch, machine, rule);
    }
    if (in_call && holds_snapshot(arch, machine))
        rule->regs[arch->sp] = find_initial(arch, machine, arch->sp, true);
    arrival->passed_calls = path->calls > 0;
    arrival->misaligned = path->misaligned;
    arrival->last_return = path->last_return;
    arrival->found = rule->cfa.kind != US_PLACE_UNKNOWN && rule->pc.kind != US_PLACE_UNKNOWN;
}

/* Other paths than the one that arrived may have called alloca. */
static void prefer_frame_pointer(const struct us_search *search, struct arrival *arrival)
{
    const struct us_arch *arch = search->module->arch;
    struct us_value noted = search->notes.frame_pointer;
    struct us_place cfa = arrival->cfa_by_frame_pointer;
    if (cfa.kind == US_PLACE_REG && us_value_is_from(noted, arch->sp) &&
        noted.offset == us_code_entry_cfa(arch) - cfa.offset)
        arrival->rule.cfa = cfa;
}

/* Whether the code after a call goes on in the same frame, and is not the next function. */
static bool returns_again(const struct us_reading *reading, struct us_position return_address)
{
    struct us_reading from_there = *reading;
    from_there.site = return_address;
    from_there.exact = false;
    struct us_rule rule;
    return us_read_to_exit(&from_there, &rule) == US_EXIT_FOUND;
}

/* A case that makes a call may have pushed arguments by the site, or saved the link register. It
 * undoes that before it dispatches again. */
static void allow_for_case(const struct us_reading *reading, struct us_rule *rule)
{
    enum { CASE_STEPS = 200, CASE_SIZE = 1024, MAX_ARGUMENTS = 256 };
    const struct us_arch *arch = reading->module->arch;
    if (rule->cfa.kind != US_PLACE_REG || rule->cfa.reg != arch->sp)
        return;
    struct us_search_notes notes = reading->search->notes;
    /* With a goal, which is never met, the search stops at a table that it cannot count. */
    struct us_search_plan plan = {
        .start = reading->site,
        .start_is_return_address = !reading->exact,
        .steps = CASE_STEPS,
        .has_goal = true,
        .low = reading->site.address > CASE_SIZE ? reading->site.address - CASE_SIZE : 0,
        .high = reading->site.address + CASE_SIZE};
    struct us_stop stop;
    us_search_start(reading->search, reading->module, &plan);
    if (us_search_next(reading->search, &stop) && stop.kind == US_STOP_INDIRECT) {
        const struct us_value *regs = stop.path->machine.regs;
        struct us_value sp = regs[arch->sp];
        if (arch->lr == US_REG_NONE) {
            if (us_value_is_from(sp, arch->sp) && sp.offset > 0 && sp.offset <= MAX_ARGUMENTS)
                rule->cfa.offset += (int32_t)sp.offset;
        } else if (rule->pc.kind == US_PLACE_REG && regs[arch->lr].kind == US_VALUE_LOADED &&
                   regs[arch->lr].reg == arch->sp && us_value_is_initial(sp, arch->sp)) {
            rule->pc = (struct us_place){
                .kind = US_PLACE_AT_REG, .reg = arch->sp, .offset = regs[arch->lr].slot};
        } else if (rule->pc.kind == US_PLACE_REG && regs[arch->lr].reg < US_REG_COUNT &&
                   us_value_is_initial(regs[arch->lr], regs[arch->lr].reg)) {
            rule->pc.reg = regs[arch->lr].reg;
        }
    }
    reading->search->notes = notes;
}

enum us_entry us_read_from(const struct us_reading *reading, uint64_t entry,
                           enum us_approach approach, struct us_rule *rule)
{
    bool is_certain = approach == US_FROM_SYMBOL;
    const struct us_arch *arch = reading->module->arch;
    uint64_t site = reading->site.address;
    uint64_t end = us_reading_function_end(reading);
    struct us_search_plan plan = {.start = {entry, reading->site.compact},
                                  .steps = ENTRY_STEPS,
                                  .avoid_calls = approach == US_FROM_GUESS_WITHOUT_CALLS,
                                  .ignore_data = approach == US_FROM_GUESS_THROUGH_DATA,
                                  .function_end = end,
                                  .has_goal = true,
                                  .goal_is_return_address = !reading->exact,
                                  .goal = site,
                                  .low = entry,
                                  .high = end ? end : site + US_MAX_FUNCTION};
    us_search_start(reading->search, reading->module, &plan);

    struct arrival at_site = {0};
    struct arrival at_dispatch = {0};
    bool reached = false;
    struct us_stop stop;
    while (us_search_next(reading->search, &stop)) {
        if (stop.kind == US_STOP_GOAL) {
            reached = true;
            arrive(arch, stop.path, !reading->exact, &at_site);
            if (stop.path->calls > 0 && approach != US_FROM_ALIGNED_GUESS &&
                at_site.cfa_by_frame_pointer.kind == US_PLACE_UNKNOWN)
                break; /* the stack is done with probing, and there can be no alloca */
        } else if (stop.kind == US_STOP_INDIRECT && stop.target.kind != US_VALUE_GLOBAL &&
                   !at_dispatch.found &&
                   !us_value_is_initial(stop.path->machine.regs[arch->sp], arch->sp)) {
            arrive(arch, stop.path, !reading->exact, &at_dispatch);
        }
    }

    /* What only a computed jump can reach has the frame that the jump had, if it is in the same
     * function. */
    struct arrival *arrival = reached ? &at_site : &at_dispatch;
    if (reached && is_certain && at_site.rule.pc.kind == US_PLACE_UNKNOWN) {
        prefer_frame_pointer(reading->search, &at_site);
        *rule = at_site.rule;
        return US_ENTRY_LOST;
    }
    if (!arrival->found || reading->search->notes.goal_in_probe_loop)
        return US_ENTRY_NONE;
    if (approach == US_FROM_ALIGNED_GUESS &&
        (arrival->misaligned || reading->search->notes.misaligned_past_goal))
        return US_ENTRY_NONE;
    prefer_frame_pointer(reading->search, arrival);
    *rule = arrival->rule;
    rule->doubtful = !reached;
    if (!reached)
        allow_for_case(reading, rule);
    if (is_certain)
        return US_ENTRY_FOUND;
    if (!reached)
        return reading->search->notes.frame_past_goal ? US_ENTRY_FOUND : US_ENTRY_DISPATCHES;
    return !arrival->passed_calls || returns_again(reading, arrival->last_return)
               ? US_ENTRY_FOUND
               : US_ENTRY_DOUBTFUL;
}
