/* Follows a function from its entry to the site, for sites from which no return can be reached.
 * Where the entry's registers have got to by then is the rule. */
#include "unwind/code.h"

enum {
    ENTRY_STEPS = 16000,
    MAX_FUNCTION = 32768, /* bytes searched for an entry that no symbol gives */
    MAX_GUESSES = 6,
    MAX_PROLOGUE = 256, /* bytes between two instructions that build one frame */
    PROLOGUE_STEPS = 200,
    FUNCTION_ALIGNMENT = 16,
    MAX_ALIGNED_FUNCTION = 4096,
};

/* The CFA above the stack pointer at the entry. */
static int32_t entry_cfa(const struct us_arch *arch)
{
    return arch->lr == US_REG_NONE ? arch->word_size : 0;
}

void us_code_entry_rule(const struct us_arch *arch, struct us_rule *rule)
{
    *rule = (struct us_rule){
        .via = US_VIA_CODE,
        .cfa = {.kind = US_PLACE_REG, .reg = arch->sp, .offset = entry_cfa(arch)},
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
                                     .offset = slot->offset - entry_cfa(arch)};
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
                             .offset = entry_cfa(arch) - (int32_t)value.offset};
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
    bool passed_calls;
    struct us_position last_return;
    struct us_rule rule;
    struct us_place cfa_by_frame_pointer;
};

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
    if (in_call && holds_snapshot(arch, machine))
        rule->regs[arch->sp] = find_initial(arch, machine, arch->sp, true);
    arrival->passed_calls = path->calls > 0;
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
        noted.offset == entry_cfa(arch) - cfa.offset)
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

enum approach { FROM_SYMBOL, FROM_GUESS, FROM_GUESS_WITHOUT_CALLS, FROM_GUESS_THROUGH_DATA };

static enum us_entry read_from(const struct us_reading *reading, uint64_t entry,
                               enum approach approach, struct us_rule *rule)
{
    bool is_certain = approach == FROM_SYMBOL;
    const struct us_arch *arch = reading->module->arch;
    uint64_t site = reading->site.address;
    uint64_t end = us_reading_function_end(reading);
    struct us_search_plan plan = {.start = {entry, reading->site.compact},
                                  .steps = ENTRY_STEPS,
                                  .avoid_calls = approach == FROM_GUESS_WITHOUT_CALLS,
                                  .ignore_data = approach == FROM_GUESS_THROUGH_DATA,
                                  .function_end = end,
                                  .has_goal = true,
                                  .goal_is_return_address = !reading->exact,
                                  .goal = site,
                                  .low = entry,
                                  .high = end ? end : site + MAX_FUNCTION};
    us_search_start(reading->search, reading->module, &plan);

    struct arrival at_site = {0};
    struct arrival at_dispatch = {0};
    bool reached = false;
    struct us_stop stop;
    while (us_search_next(reading->search, &stop)) {
        if (stop.kind == US_STOP_GOAL) {
            reached = true;
            arrive(arch, stop.path, !reading->exact, &at_site);
            if (stop.path->calls > 0 && at_site.cfa_by_frame_pointer.kind == US_PLACE_UNKNOWN)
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
    if (reached && is_certain && at_site.rule.pc.kind == US_PLACE_UNKNOWN)
        return US_ENTRY_LOST;
    if (!arrival->found || reading->search->notes.goal_in_probe_loop)
        return US_ENTRY_NONE;
    prefer_frame_pointer(reading->search, arrival);
    *rule = arrival->rule;
    if (is_certain)
        return US_ENTRY_FOUND;
    if (!reached)
        return reading->search->notes.frame_past_goal ? US_ENTRY_FOUND : US_ENTRY_DISPATCHES;
    return !arrival->passed_calls || returns_again(reading, arrival->last_return)
               ? US_ENTRY_FOUND
               : US_ENTRY_DOUBTFUL;
}

/* How an instruction may start to build a frame. */
enum opening {
    OPENS_NOTHING,
    SAVES, /* a register outside any frame of its own, or copies one that cannot be stored */
    LOWERS_STACK,
};

static enum opening opening_of(const struct us_arch *arch, const struct us_effect *effect)
{
    enum { GENERAL_REGISTERS = 32 };
    if (effect->op == US_OP_ADD && effect->reg == arch->sp)
        return effect->base == arch->sp && effect->value < 0 ? LOWERS_STACK : OPENS_NOTHING;
    if (effect->op == US_OP_ADD)
        return effect->base == arch->lr && arch->lr >= GENERAL_REGISTERS ? SAVES : OPENS_NOTHING;
    bool saves =
        effect->op == US_OP_STORE && effect->base == arch->sp &&
        (effect->reg == arch->sp ? arch->caller_save_area
                                 : effect->value < 0 && us_code_is_preserved(arch, effect->reg));
    return saves ? SAVES : OPENS_NOTHING;
}

static bool opens_frame(const struct us_module *module, struct us_position at, enum opening least)
{
    const struct us_decoder *decoder = module->arch->decoder;
    struct us_code code;
    struct us_insn insn;
    if (!us_code_at(module, at, &code) || !us_decode(&code, &insn) || insn.flow != US_FLOW_NEXT ||
        insn.condition != US_ALWAYS)
        return false;
    bool opens = false;
    for (unsigned i = 0; i < insn.effect_count; i++)
        opens |= opening_of(module->arch, &insn.effects[i]) >= least;
    return opens && (!decoder->starts_instruction || decoder->starts_instruction(&code)) &&

           !(decoder->is_data && decoder->is_data(&code));
}

static bool looks_like_other_isa(const struct us_module *module, struct us_position at)
{
    const struct us_decoder *decoder = module->arch->decoder;
    struct us_code code;
    return !at.compact && decoder->looks_compact && us_code_at(module, at, &code) &&
           decoder->looks_compact(&code);
}

/* Steps `at` back to the nearest such instruction, but not below `low`, nor far into Thumb. */
static bool find_opening(const struct us_module *module, struct us_position *at, uint64_t low,
                         enum opening least)
{
    enum { ISA_CHECK_SPACING = 128, MAX_OTHER_ISA = 3 };
    unsigned step = module->arch->decoder->alignment;
    unsigned other_isa = 0;
    while (at->address >= step && at->address - step >= low && other_isa < MAX_OTHER_ISA) {
        at->address -= step;
        if (opens_frame(module, *at, least) && !looks_like_other_isa(module, *at))
            return true;
        if (at->address % ISA_CHECK_SPACING == 0)
            other_isa = looks_like_other_isa(module, *at) ? other_isa + 1 : 0;
    }
    return false;
}

static uint64_t back_by(uint64_t address, uint64_t distance)
{
    return address > distance ? address - distance : 0;
}

static bool leads_to(const struct us_reading *reading, struct us_position from, uint64_t goal)
{
    struct us_search_plan plan = {.start = from,
                                  .steps = PROLOGUE_STEPS,
                                  .avoid_calls = true,
                                  .has_goal = true,
                                  .goal = goal,
                                  .low = from.address,
                                  .high = goal + MAX_PROLOGUE};
    us_search_start(reading->search, reading->module, &plan);
    struct us_stop stop;
    while (us_search_next(reading->search, &stop))
        if (stop.kind == US_STOP_GOAL)
            return true;
    return false;
}

/* A frame may be built in several steps: spilled arguments, saved registers, locals. */
static struct us_position first_opening(const struct us_reading *reading, struct us_position at)
{
    struct us_position earlier = at;
    for (unsigned i = 0; i < US_REG_COUNT; i++, at = earlier)
        if (!find_opening(reading->module, &earlier, back_by(at.address, MAX_PROLOGUE), SAVES) ||
            !leads_to(reading, earlier, at.address))
            break;
    return at;
}

/* A frame without the return address may be a leaf's, or just the arguments of a call in the middle
 * of a function; the next guess tells which. */
static enum us_entry read_from_guesses(const struct us_reading *reading, bool before_prologue,
                                       struct us_rule *rule)
{
    struct us_position at = reading->site;
    uint64_t low = back_by(at.address, before_prologue ? MAX_PROLOGUE : MAX_FUNCTION);
    enum us_entry best = US_ENTRY_NONE;
    for (unsigned i = 0; i < MAX_GUESSES && find_opening(reading->module, &at, low, LOWERS_STACK);
         i++) {
        at = first_opening(reading, at);
        struct us_rule guess;
        enum us_entry found = read_from(
            reading, at.address, before_prologue ? FROM_GUESS_WITHOUT_CALLS : FROM_GUESS, &guess);
        /* A function that calls has a prologue, most likely the nearest. What bars the way from
         * there may only look like a constant. */
        if (found == US_ENTRY_NONE && i == 0 && !reading->exact &&
            reading->module->arch->decoder->is_data)
            found = read_from(reading, at.address, FROM_GUESS_THROUGH_DATA, &guess);
        bool is_beyond_another = found == US_ENTRY_DISPATCHES && i > 0;
        if (found == US_ENTRY_NONE || found < best || is_beyond_another)
            continue;
        best = found;
        *rule = guess;
        if (before_prologue || guess.pc.kind != US_PLACE_REG)
            break;
    }
    return best;
}

/* Whether padding, or an instruction that does not go on, could end here. */
static bool follows_gap(const struct us_module *module, struct us_position at)
{
    for (unsigned length = 1; length < FUNCTION_ALIGNMENT; length++) {
        struct us_code code;
        struct us_insn insn;
        if (us_code_at(module, (struct us_position){at.address - length, false}, &code) &&
            us_decode(&code, &insn) && insn.length == length &&
            (insn.padding || (insn.flow != US_FLOW_NEXT && insn.condition == US_ALWAYS)))
            return true;
    }
    return false;
}

static bool starts_with_prologue(const struct us_module *module, struct us_position at)
{
    enum { MAX_BEFORE_PROLOGUE = 4 };
    struct us_code code;
    struct us_insn insn;
    for (unsigned i = 0; i < MAX_BEFORE_PROLOGUE; i++, at.address += insn.length) {
        if (!us_code_at(module, at, &code) || !us_decode(&code, &insn) || insn.flow != US_FLOW_NEXT)
            return false;
        if (opens_frame(module, at, LOWERS_STACK))
            return true;
    }
    return false;
}

/* Where code cannot be read backwards, only an aligned prologue after a gap passes for an entry,
 * and only if it leaves the stack aligned at the call. */
static enum us_entry read_from_aligned_guess(const struct us_reading *reading, struct us_rule *rule)
{
    const struct us_module *module = reading->module;
    struct us_position at = {(reading->site.address - 1) & ~(FUNCTION_ALIGNMENT - UINT64_C(1)),
                             false};
    for (unsigned back = 0; !reading->exact && back < MAX_ALIGNED_FUNCTION;
         back += FUNCTION_ALIGNMENT, at.address -= FUNCTION_ALIGNMENT) {
        if (!starts_with_prologue(module, at) || !follows_gap(module, at))
            continue;
        bool found = read_from(reading, at.address, FROM_GUESS, rule) >= US_ENTRY_DOUBTFUL;
        return found && (rule->cfa.reg != module->arch->sp ||
                         rule->cfa.offset % FUNCTION_ALIGNMENT == 0)
                   ? US_ENTRY_DOUBTFUL
                   : US_ENTRY_NONE;
    }
    return US_ENTRY_NONE;
}

/* GCC's name for the part of a function that it moved away, which starts inside the frame. */
static bool is_fragment(const struct us_function *function)
{
    return function->name && strstr(function->name, ".cold");
}

enum us_entry us_read_from_entry(const struct us_reading *reading, bool before_prologue,
                                 struct us_rule *rule)
{
    if (us_reading_function_end(reading))
        return is_fragment(&reading->function)
                   ? US_ENTRY_NONE
                   : read_from(reading, reading->function.start, FROM_SYMBOL, rule);
    if (!us_code_reads_backwards(reading->module->arch))
        return read_from_aligned_guess(reading, rule);
    return read_from_guesses(reading, before_prologue, rule);
}
